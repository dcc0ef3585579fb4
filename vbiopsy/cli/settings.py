"""`vbiopsy config`."""

import typer


def config() -> None:
    """Print every setting with its default, as a file for --config."""
    from vbiopsy.runs.default_config import default_config

    typer.echo(default_config(), nl=False)
