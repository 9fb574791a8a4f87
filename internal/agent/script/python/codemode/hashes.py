"""Completes hashlib with what it takes from OpenSSL, which Pyodide leaves out.

Large inputs go to the host, which has the processor's own instructions for them. See hashes.go.
"""

import copy
import hashlib
import hmac
import operator
import re
from collections.abc import Buffer, Callable
from typing import Any, Self

from codemode import host

NAMES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
# Only the host has these. Each has its digest size and its block size.
HOSTED = {"ripemd160": (20, 64), "sha512_224": (28, 128), "sha512_256": (32, 128)}
# OpenSSL's other names, after spelling has evened out case and punctuation.
ALIASES = {"blake2b512": "blake2b", "blake2s256": "blake2s", "rmd160": "ripemd160"}
# The host cannot interrupt scrypt, so n * r * p is kept to what takes a few seconds.
MAX_SCRYPT_WORK = 1 << 23
# Below this many bytes, hashing here is quicker than asking.
SMALL = 1024


class Hash:
    """The host keeps nothing between requests: its state travels with each one."""

    def __init__(self, name: str, digest_size: int, block_size: int, local: Callable[..., Any] | None) -> None:
        self.name, self.digest_size, self.block_size = name, digest_size, block_size
        self._local = local
        self._state = b""
        self._pending = bytearray()

    def update(self, data: Buffer) -> None:
        if isinstance(data, str):
            raise TypeError("Strings must be encoded before hashing")
        view = memoryview(data)
        # The host's RIPEMD-160 cannot hand out its state, so all of the input is kept for the digest.
        if len(self._pending) + view.nbytes < SMALL or self.name == "ripemd160":
            self._pending += view
        else:
            self._state = host.ask(b"hash", self.name.encode(), self._state, self._pending, view)
            self._pending = bytearray()

    def digest(self) -> bytes:
        if self._local and not self._state:
            return bytes(self._local(self._pending).digest())
        return host.ask(b"digest", self.name.encode(), self._state, self._pending)

    def hexdigest(self) -> str:
        return self.digest().hex()

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._pending = self._pending.copy()
        return twin


def constructor(name: str, digest_size: int, block_size: int, local: Callable[..., Any] | None) -> Callable[..., Hash]:
    def new(data: Buffer = b"", *, usedforsecurity: bool = True, string: Buffer | None = None) -> Hash:
        made = Hash(name, digest_size, block_size, local)
        made.update(data if string is None else string)
        return made

    new.__name__ = new.__qualname__ = f"openssl_{name}"
    return new


def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None) -> bytes:
    size = hashlib.new(hash_name).digest_size
    length = size if dklen is None else dklen
    if iterations < 1 or length < 1:
        raise ValueError("iterations and key length must be greater than 0")
    key = b""
    while len(key) < length:
        link, block = bytes(memoryview(salt)) + (len(key) // size + 1).to_bytes(4), 0
        for _ in range(iterations):
            link = hmac.digest(password, link, hash_name)
            block ^= int.from_bytes(link)
        key += block.to_bytes(size)
    return key[:length]


def scrypt(password: Buffer, *, salt: Buffer, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64) -> bytes:
    n, r, p, maxmem, dklen = map(operator.index, (n, r, p, maxmem, dklen))
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if not 0 <= maxmem < 2**31 or not 0 < dklen < 2**31:
        raise ValueError("maxmem and dklen must be positive and smaller than 2147483647")
    if r < 1 or p < 1 or n.bit_length() > 16 * r:
        raise ValueError("Invalid parameter combination for n, r, p, maxmem.")
    if 128 * r * (n + p + 2) > (maxmem or 32 << 20):
        raise ValueError("[digital envelope routines] memory limit exceeded")
    if n * r * p > MAX_SCRYPT_WORK:
        raise ValueError(f"in a script, n * r * p is at most {MAX_SCRYPT_WORK}")
    key = host.ask(
        b"scrypt", memoryview(password), memoryview(salt), b'{"n":%d,"r":%d,"p":%d,"length":%d}' % (n, r, p, dklen)
    )
    if not key:
        raise MemoryError
    return key


def spelling(name: str) -> str:
    """SHA-256, SHA2-256 and sha256 are one hash."""
    return re.sub(r"(?<=^sha)2-|[-_/]", "", name.lower())


def install() -> None:
    members = vars(hashlib)
    known, original_new = members["__builtin_constructor_cache"], hashlib.new
    for name in NAMES:
        sample = members[name]()
        members[name] = known[name] = constructor(name, sample.digest_size, sample.block_size, members[name])
    for name, sizes in HOSTED.items():
        known[name] = constructor(name, *sizes, None)
    members["algorithms_available"] |= HOSTED.keys()
    names = {spelling(name): name for name in hashlib.algorithms_available} | ALIASES

    def new(name: str, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(name, str):
            raise TypeError("name must be a string")
        return original_new(names.get(spelling(name), name), *args, **kwargs)

    members.update(new=new, pbkdf2_hmac=pbkdf2_hmac, scrypt=scrypt)
    members["__all__"] += ("pbkdf2_hmac", "scrypt")
