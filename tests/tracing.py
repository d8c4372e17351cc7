"""Invariant 7: which addresses a command, with all that it starts, tries to reach."""

import re
import shutil
from contextlib import contextmanager

import pytest

STRACE = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-e", "signal=none"]
LOOPBACK = {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@contextmanager
def only_loopback(folder):
    """Gives the start of a command that is watched. Run it in a network namespace."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    yield [*STRACE, "-o", calls := folder / "calls"]
    addresses = set(re.findall(r'inet_\w+\((?:AF_INET6, )?"(.+?)"', calls.read_text()))
    assert addresses and addresses <= LOOPBACK and "htons(53)" not in calls.read_text()
