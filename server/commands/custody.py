"""Commands that keep, restore and remove data."""

import typer

app = typer.Typer()
