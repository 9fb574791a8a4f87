"""Time zones, whose rules the host has. See clock.go."""

import errno
import functools
import io
import json
import os
import struct
import sys
import time
import zoneinfo
from collections.abc import Callable

from codemode import host

FARTHEST_YEAR = 2_000_000_000


def load_zone(key: str) -> io.BytesIO:
    """Return a time zone as a TZif file, made from the host's list of its periods."""
    periods = json.loads(host.ask(b"zone", key.encode()))
    if not periods:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
    kinds = [(period["offset"], period["daylight"], period["name"].encode() + b"\0") for period in periods]
    distinct = list(dict.fromkeys(kinds))
    names = b"".join(dict.fromkeys(name for _, _, name in distinct))

    def header(*counts: int) -> bytes:
        return struct.pack(">5s27x3l", b"TZif2", *counts)

    parts = [header(0, 0, 0), header(len(periods) - 1, len(distinct), len(names))]
    parts += [struct.pack(">q", period["start"]) for period in periods[1:]]
    parts += [bytes(distinct.index(kind) for kind in kinds[1:])]
    parts += [struct.pack(">lbb", offset, daylight, names.index(name)) for offset, daylight, name in distinct]
    return io.BytesIO(b"".join([*parts, names, b"\n\n"]))


def available_timezones() -> set[str]:
    return set(host.ask(b"zones").decode().split())


def tzset() -> None:
    """Make the zone that the script has put in TZ its local one. Without TZ, that is the hub's."""
    name = os.environ.get("TZ", "Local").removeprefix(":")
    answer = host.ask(b"tzset", name.encode())
    if not answer:
        raise ValueError(f"TZ must name a time zone, such as UTC or Europe/Berlin, and {name!r} does not")
    standard, daylight = json.loads(answer)
    vars(time).update(
        tzname=(standard["name"], daylight["name"]),
        timezone=-standard["offset"],
        altzone=-daylight["offset"],
        daylight=int(standard != daylight),
    )


def refuse_overflow(convert: Callable[..., time.struct_time]) -> Callable[..., time.struct_time]:
    """A timestamp in nanoseconds must be an error, and not some date."""

    def checked(seconds: float | None = None, /) -> time.struct_time:
        moment = convert(seconds)
        if abs(moment.tm_year) == FARTHEST_YEAR:
            raise OSError(errno.EOVERFLOW, "Value too large for defined data type")
        return moment

    # Like the original, a static method stays unbound as a member of a class, which logging.Formatter.converter is.
    return staticmethod(functools.wraps(convert)(checked))


def install() -> None:
    vars(sys.modules["zoneinfo._common"]).update(load_tzdata=load_zone)
    vars(zoneinfo).update(available_timezones=available_timezones)
    vars(time).update(tzset=tzset, gmtime=refuse_overflow(time.gmtime), localtime=refuse_overflow(time.localtime))
