"""Numba kernels, compiled once for each state of the source."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

from .home import cache_dir


def _source_digest() -> str:
    """Numba notices a change in a kernel's own file only, and would keep stale copies of what it calls."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("*/*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"\n@kernel" in source)).hexdigest()[:16]


SOURCE_DIGEST = _source_digest()
_numba: Any = numba  # its type stubs lack the settings used here
_numba.config.CACHE_DIR = str(cache_dir() / "kernels" / SOURCE_DIGEST)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Kernels never allocate, so reference counting, which would dominate their time, is off."""
    return cast(Function, _numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))
