"""The options with which every command that reads payment files is told how to read them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ...sources.mapping import Mapping, mapping_from


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Reading files")


def _mapping(
    columns: Annotated[list[str] | None, _option("--map", "FIELD=COLUMN", "The column that holds a field.")] = None,
    constants: Annotated[list[str] | None, _option("--set", "FIELD=VALUE", "For a field with no column.")] = None,
    ignore: Annotated[list[str] | None, _option("--ignore", "COLUMN", "Keep nothing of this column.")] = None,
    dates: Annotated[str | None, _option("--dates", "ORDER", "dmy, mdy, ymd, or a strptime pattern.")] = None,
    decimal: Annotated[str | None, _option("--decimal", "MARK", "The decimal mark: a point or a comma.")] = None,
    timezone: Annotated[str | None, _option("--timezone", "ZONE", "Of times that name none, if not UTC.")] = None,
    mapping_file: Annotated[Path | None, _option("--mapping", "FILE", "All of this and more, in TOML.")] = None,
) -> Mapping:
    spelling = {"dates": dates, "decimal": decimal, "timezone": timezone}
    return mapping_from(mapping_file, columns or (), constants or (), ignore or (), **spelling)


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows these options in place of the command's first parameter, which gets the `Mapping` that they make."""
    options, own = inspect.signature(_mapping).parameters, list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(_mapping(**{name: given.pop(name) for name in options}), **given)

    setattr(run, "__signature__", inspect.Signature([*own, *options.values()]))  # noqa: B010
    run.__annotations__ = command.__annotations__ | _mapping.__annotations__
    return run
