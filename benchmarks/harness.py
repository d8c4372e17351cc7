"""What the benchmarks share: they drive the installed command, as a user would."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

RINGFENCE = str(Path(sys.executable).with_name("ringfence"))


def ringfence(*arguments: object) -> Any:
    """Returns what the command printed with --json."""
    done = subprocess.run([RINGFENCE, *map(str, arguments), "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@contextmanager
def serving(home: Path, **environment: str) -> Iterator[None]:
    with subprocess.Popen(
        [RINGFENCE, "serve", "--port", "0", "--http-port", "0", "--home", home],
        env=os.environ | environment,
        stdout=2,
        process_group=0,
    ) as server:
        try:
            ringfence("status", "--wait", 600, "--home", home)
            yield
        finally:
            os.killpg(server.pid, signal.SIGINT)


def report(figures: dict[str, Any]) -> None:
    print(json.dumps(figures), flush=True)
