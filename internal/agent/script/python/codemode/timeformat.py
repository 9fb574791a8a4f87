"""time.strftime as CPython has it on Linux, with the GNU C library.

Pyodide's C library lacks several directives and flags, and gives an empty string for a format that has one.
"""

import datetime
import functools
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

ORIGINAL = time.strftime
DIRECTIVE = re.compile(r"%([-_0^#]*)([0-9]*)([EO]?)(.?)", re.DOTALL)
DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split()
MONTHS = "January February March April May June July August September October November December".split()


class Moment(NamedTuple):
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    weekday: int  # from 0 for Sunday
    yearday: int  # from 1
    given: Any


def iso_week(t: Moment) -> tuple[int, int]:
    """Return the year and the number of the week. A week belongs to the year that has its Thursday."""

    def days_in(year: int) -> int:
        return datetime.date(2000 + year % 400, 12, 31).timetuple().tm_yday

    year, thursday = t.year, t.yearday - (t.weekday + 6) % 7 + 3
    if thursday < 1:
        year, thursday = year - 1, thursday + days_in(year - 1)
    elif thursday > days_in(year):
        year, thursday = year + 1, thursday - days_in(year)
    return year, (thursday + 6) // 7


def zone_name(t: Moment) -> str:
    return getattr(t.given, "tm_zone", None) or ("" if t.given[8] < 0 else time.tzname[t.given[8] > 0])


# Each has the usual number of digits, the flag that it implies, and its value.
NUMBERS: dict[str, tuple[int, str, Callable[[Moment], int]]] = {
    "C": (1, "", lambda t: t.year // 100),
    "d": (2, "", lambda t: t.day),
    "e": (2, "_", lambda t: t.day),
    "G": (1, "", lambda t: iso_week(t)[0]),
    "g": (2, "", lambda t: iso_week(t)[0] % 100),
    "H": (2, "", lambda t: t.hour),
    "I": (2, "", lambda t: t.hour % 12 or 12),
    "j": (3, "", lambda t: t.yearday),
    "k": (2, "_", lambda t: t.hour),
    "l": (2, "_", lambda t: t.hour % 12 or 12),
    "M": (2, "", lambda t: t.minute),
    "m": (2, "", lambda t: t.month),
    "S": (2, "", lambda t: t.second),
    "s": (1, "_", lambda t: int(time.mktime((*t[:6], 0, 0, t.given[8])))),
    "U": (2, "", lambda t: (t.yearday + 6 - t.weekday) // 7),
    "u": (1, "", lambda t: t.weekday or 7),
    "V": (2, "", lambda t: iso_week(t)[1]),
    "W": (2, "", lambda t: (t.yearday + 6 - (t.weekday + 6) % 7) // 7),
    "w": (1, "", lambda t: t.weekday),
    "Y": (1, "", lambda t: t.year),
    "y": (2, "", lambda t: t.year % 100),
}
# datetime promises these for years before 1000, and here it counts on the C library to pad them.
YEAR_DIGITS = {"C": 2, "G": 4, "Y": 4}
TEXTS: dict[str, Callable[[Moment], str]] = {
    "A": lambda t: DAYS[t.weekday],
    "a": lambda t: DAYS[t.weekday][:3],
    "B": lambda t: MONTHS[t.month - 1],
    "b": lambda t: MONTHS[t.month - 1][:3],
    "c": lambda t: render("%a %b %e %H:%M:%S %-Y", t),
    "D": lambda t: render("%m/%d/%y", t),
    "F": lambda t: render("%Y-%m-%d", t),
    "h": lambda t: render("%b", t),
    "n": lambda t: "\n",
    "P": lambda t: "am" if t.hour < 12 else "pm",
    "p": lambda t: "AM" if t.hour < 12 else "PM",
    "R": lambda t: render("%H:%M", t),
    "r": lambda t: render("%I:%M:%S %p", t),
    "T": lambda t: render("%H:%M:%S", t),
    "t": lambda t: "\t",
    "X": lambda t: render("%H:%M:%S", t),
    "x": lambda t: render("%m/%d/%y", t),
    "Z": zone_name,
    "%": lambda t: "%",
}
# The directives that take each modifier. In the C locale a modifier changes nothing.
MODIFIED = {"E": "cCnpPrRstTuxXyYzZ%", "O": "bBCdegGhHIjklmMnpPrRsStTuUVwWyzZ%"}

Part = Callable[[Moment], str]


def compile_directive(found: re.Match[str]) -> Part:
    flags, digits, modifier, letter = found.groups()
    width, padding = int(digits or 0), flags.replace("^", "").replace("#", "")[-1:]
    if modifier and letter not in MODIFIED[modifier]:
        letter = ""

    def pad(text: str) -> str:
        return text.rjust(width, "0" if padding == "0" else " ")

    def number_format(usual: int, implied: str) -> str:
        if padding == "-":
            return f"{width or ''}"
        return f"{'' if (padding or implied) == '_' else '0'}{max(usual, width)}"

    if letter in NUMBERS:
        usual, implied, value = NUMBERS[letter]
        if letter in YEAR_DIGITS and not flags + digits + modifier:
            usual = YEAR_DIGITS[letter]
        specification = number_format(usual, implied)
        return lambda t: format(value(t), specification)
    if letter == "z":

        def offset(t: Moment) -> str:
            seconds = getattr(t.given, "tm_gmtoff", None) or 0
            hours, minutes = divmod(abs(seconds) // 60, 60)
            return pad("-" if seconds < 0 else "+") + format(100 * hours + minutes, number_format(4, ""))

        return lambda t: "" if t.given[8] < 0 else offset(t)
    text: Part = TEXTS.get(letter, lambda t: found[0])  # an unknown directive stands for itself
    if letter == "P" or "#" in flags and letter in ("p", "Z"):
        return lambda t: pad(text(t).lower())
    if "^" in flags or "#" in flags and letter in ("a", "A", "b", "B", "h"):
        return lambda t: pad(text(t).upper())
    return lambda t: pad(text(t))


@functools.lru_cache
def compile_format(text: str) -> tuple[str, list[Part]]:
    """Return a template for the % operator, and what gives each of its values."""
    return DIRECTIVE.sub("%s", text), [compile_directive(found) for found in DIRECTIVE.finditer(text)]


def render(text: str, t: Moment) -> str:
    template, parts = compile_format(text)
    return template % tuple([part(t) for part in parts])


def strftime(text: str, /, *moment: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"strftime() argument 1 must be str, not {type(text).__name__}")
    moment = moment or (time.localtime(),)
    ORIGINAL("", *moment)  # raises CPython's own errors for what is no time
    given = moment[0]
    year, month, day, hour, minute, second, weekday, yearday, _ = given
    return render(
        text, Moment(year, month or 1, day or 1, hour, minute, second, (weekday + 1) % 7, yearday or 1, given)
    )


def install() -> None:
    vars(time).update(strftime=strftime)
