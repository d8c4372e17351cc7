"""Progress goes to standard error, so that standard output can be piped."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
