"""The `ringfence` command."""

import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from .. import __version__
from ..core.errors import RingfenceError
from .commands import custody, data, governing, intel, investigating, learning, models, running
from .commands.options import HomeOption

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (running, data, learning, models, investigating, governing, intel, custody):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def ringfence(home: HomeOption = None, version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """Score payments, find the fraud rings behind them, and show the subgraph that proves it."""
    if version:
        print(__version__)
        raise typer.Exit
    if home:
        os.environ["RINGFENCE_HOME"] = str(home)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # its errors are raised too, and reported once
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="ringfence")
    except (RingfenceError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    main()
