"""The `explore` command."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vbiopsy.cli import options


def explore(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder, or a search index.")],
    pack: Annotated[
        str | None, Option(metavar="P", help="A pack's name or folder.", show_default="the one that made DIR")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="M", help="The model that made DIR, if it has since been moved.")
    ] = None,
    radiomics: Annotated[
        Path | None, Option(metavar="TABLE", help="The study's radiomics, for a folder made by `crossval`.")
    ] = None,
    directions: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Results of `explain transition`, as sliders; may be repeated.")
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="A search index, for similar cases.")] = None,
    port: Annotated[int | None, Option(help="On 127.0.0.1.", show_default="a free one")] = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Browse results, redraw tiles and find similar cases.

    It serves one page, on this machine only.
    """
    typer.echo(f"Opening {folder}", err=True)
    from vbiopsy.apps.explorer.server import explore

    running = explore(
        folder,
        pack=pack,
        model=model,
        radiomics=radiomics,
        directions=directions or (),
        index=index,
        port=port,
        config=config,
        device=device,
    )
    with running, suppress(KeyboardInterrupt):
        for notice in running.notices:
            typer.secho(notice, err=True, fg="yellow")
        typer.echo(f"Open {running.url}\nThe address holds this launch's key. Press Ctrl+C to stop.")
        running.wait()
