"""Secrets that the operator supplies."""

from pathlib import Path

from .errors import RingfenceError


def secret_file(path: Path) -> Path:
    """Refuses a file that others can read. Root's may be shared with a group, which is how Kubernetes mounts one."""
    if not path.is_file():
        raise RingfenceError(f"There is no file {path}")
    stat = path.stat()
    if stat.st_mode & (0o037 if stat.st_uid == 0 else 0o077):
        raise RingfenceError(f"{path} holds a secret, and other users can reach it. Run: chmod 600 {path}")
    return path
