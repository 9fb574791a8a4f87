"""The one channel to the Go side. requests.go answers it."""

from _collections_abc import Buffer  # collections.abc would have to be compiled
from os import read, writev

CHANNEL = 3


def ask(*fields: Buffer) -> bytes:
    """Send a request, whose first field is its name. The host reads the fields in place."""
    size = writev(CHANNEL, fields)
    return read(CHANNEL, size) if size else b""
