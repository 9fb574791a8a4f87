"""The one channel to the Go side. requests.go answers it."""

from collections.abc import Buffer
from os import read, writev

CHANNEL = 3


def ask(*fields: Buffer) -> bytes:
    """Send a request, whose first field is its name. The host reads the fields in place."""
    size = writev(CHANNEL, fields)
    return read(CHANNEL, size) if size else b""
