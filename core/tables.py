"""The flat, growable structures that all live state is made of."""

import math
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from .jit import kernel

# NumPy arrays and their records, whose fields only a dtype knows.
type Array = Any
type Record = Any

NONE = -1
NEVER = 2**31 - 1
_STEP, _LARGE_BYTES, _RESERVED_BYTES, _MAP_NORESERVE = 1024, 2**22, 2**34, 0x4000

SLOT = np.dtype([("key", "u8"), ("row", "i4")], align=True)
CHAIN = np.dtype([("previous", "i4"), ("jump", "i4"), ("depth", "i4")], align=True)


def roomy(rows: int, like: Array) -> Array:
    """Zeros. A large table reserves addresses to grow into, which take no memory: a copy would hold payments up."""
    shape, row_bytes = like.shape[1:], like.itemsize * math.prod(like.shape[1:])
    if rows * row_bytes < _LARGE_BYTES or sys.platform != "linux":
        return np.zeros((rows, *shape), like.dtype)
    room = max(_RESERVED_BYTES // row_bytes, 2 * rows)
    reserved = mmap.mmap(-1, room * row_bytes, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    with suppress(OSError):  # a kernel without huge pages
        reserved.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((room, *shape), like.dtype, reserved)[:rows]


def grown(array: Array, rows: int, blank: Array | None = None) -> Array:
    """The array, or a longer one that begins with it, if it has room for fewer rows."""
    if rows <= len(array):
        return array
    rows, whole = int(rows), array.base
    if isinstance(getattr(whole, "base", None), mmap.mmap) and rows <= len(whole):
        larger = whole[: rows + _STEP]
    else:
        larger = roomy(max(rows, len(array) * 3 // 2, _STEP), array)
        larger[: len(array)] = array
    if blank is not None:
        larger[len(array) :] = blank
    return larger


def grown_map(slots: Array, keys: int) -> Array:
    """A hash map from non-zero keys to rows, kept at most half full."""
    if 2 * keys < len(slots):
        return slots
    larger = np.zeros(1 << (2 * max(int(keys), 512)).bit_length(), SLOT)
    _rehash(slots, larger)
    return larger


@kernel
def _probe(slots: Array, key: int) -> int:
    mask = len(slots) - 1
    at = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while slots[at].key != 0 and slots[at].key != np.uint64(key):
        at = (at + 1) & mask
    return int(at)


@kernel
def _rehash(slots: Array, larger: Array) -> None:
    for at in range(len(slots)):
        if slots[at].key != 0:
            larger[_probe(larger, slots[at].key)] = slots[at]


@kernel
def find(slots: Array, key: int) -> int:
    slot = slots[_probe(slots, key)]
    return NONE if slot.key == 0 else slot.row


@kernel
def put(slots: Array, key: int, row: int) -> None:
    slot = slots[_probe(slots, key)]
    slot.key = key
    slot.row = row


@kernel
def row_of(slots: Array, counts: Array, table: int, key: int, keep: bool) -> int:
    """A key's row, which is added if `keep`. Row 0 stays empty, for a key that is not there."""
    row = find(slots, key)
    if row == NONE and keep:
        row = counts[table] = counts[table] + 1
        put(slots, key, row)
    return max(row, 0)


@kernel
def _find_all(slots: Array, keys: Array, found: Array) -> None:
    for at in range(len(keys)):
        found[at] = find(slots, keys[at])


def find_all(slots: Array, keys: Array) -> Array:
    _find_all(slots, np.ascontiguousarray(keys, np.uint64), found := np.empty(len(keys), np.int32))
    return found


@kernel
def _put_all(slots: Array, keys: Array, first: int) -> None:
    for at in range(len(keys)):
        put(slots, keys[at], first + at)


class Numbering:
    """Numbers keys in the order in which they are added."""

    def __init__(self) -> None:
        self._slots, self._count = grown_map(np.zeros(0, SLOT), 1), 0

    def __len__(self) -> int:
        return self._count

    def add(self, keys: Array) -> None:
        self._slots = grown_map(self._slots, self._count + len(keys))
        _put_all(self._slots, np.ascontiguousarray(keys), self._count)
        self._count += len(keys)

    def find(self, keys: Array) -> Array:
        return find_all(self._slots, keys)


@kernel
def push(chains: Array, entry: int, previous: int) -> None:
    """Puts an entry on top of a list, with a skew-binary jump (Myers 1983) so that `as_of` is logarithmic."""
    link = chains[entry]
    link.previous = link.jump = previous
    link.depth = 1
    if previous != NONE:
        top = chains[previous]
        link.depth = top.depth + 1
        if top.jump != NONE and chains[top.jump].jump != NONE:
            middle = chains[top.jump]
            if top.depth - middle.depth == middle.depth - chains[middle.jump].depth:
                link.jump = middle.jump


@kernel
def as_of(chains: Array, head: int, bound: int) -> int:
    """The newest entry of a list that is numbered below `bound`."""
    while head >= bound:
        head = chains[head].jump if chains[head].jump >= bound else chains[head].previous
    return head
