"""The quantised network of an adapter, made once and cached. Run this module to make the shipped one ahead of time."""

import hashlib
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...core.errors import RingfenceError, Unavailable
from ...core.home import cache_dir
from ...core.progress import say
from .adapter import SHIPPED


def folder_of(adapter: Path) -> Path:
    return cache_dir() / "readers" / hashlib.sha256(adapter.read_bytes()).hexdigest()[:16]


def exported(adapter: Path) -> Path:
    """Another process makes it, so that this one never loads torch."""
    if not (folder := folder_of(adapter)).exists():
        say("Preparing the text reader, once. Its encoder is a download of about 330 MB")
        done = subprocess.run([sys.executable, "-P", "-m", __name__, adapter], capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(done.stderr.strip().rpartition("\n")[2] or "The text reader could not be prepared")
    return folder


def _export(adapter: Path) -> None:
    if not (folder := folder_of(adapter)).exists():
        from .network import TextNetwork

        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            Path(draft, "reader").mkdir()
            TextNetwork.load(adapter).export(Path(draft, "reader"))
            with suppress(OSError):  # another process was first
                Path(draft, "reader").rename(folder)


if __name__ == "__main__":
    try:
        _export(Path(sys.argv[1]) if sys.argv[1:] else SHIPPED)
    except RingfenceError as error:
        sys.exit(str(error))
