"""`vbiopsy explain`: what a model has learned, drawn."""

import typer

app = typer.Typer(help="Show what a model has learned, by drawing it.", no_args_is_help=True)
