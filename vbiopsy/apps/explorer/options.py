"""The options of `vbiopsy explore`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field

from vbiopsy.core.option import Option
from vbiopsy.runs.options import Device, Options


class ExploreOptions(Options):
    """Review masks and browse results in the browser.

    It serves one page, on this machine only, which also redraws tiles and finds similar cases. Of the settings in
    --config, only device, pack and histology.extractor_weights apply.
    """

    COMMAND = "explore"
    SECTIONS = ()

    folder: Annotated[Path, Option("DIR", argument=True)]
    """A results folder, or a search index."""
    cohort: Annotated[Path | None, Option("TABLE", default="the one that made DIR")] = None
    """The cohort table, if it or the images have since been moved. The review reads the images that it names."""
    # Unlike the setting `pack`, this one comes before the folder's own pack and its model's.
    pack: Annotated[Path | str | None, Option("P", default="the one that made DIR")] = None
    """A pack's name or folder. A pack that did not draw the folder's tiles is refused."""
    model: Annotated[Path | None, Option("M")] = None
    """The model that `run --model` applied, if it has since been moved."""
    radiomics: Annotated[Path | None, Option("TABLE")] = None
    """The study's table of radiomics, which `crossval` does not copy. It gives the radiomic sliders."""
    directions: Annotated[tuple[Path, ...], Option("DIR")] = ()
    """Results of `explain transition`, whose directions become sliders. The folder's own are always used."""
    index: Annotated[Path | None, Option("DIR")] = None
    """A search index, in which similar cases are looked up."""
    port: Annotated[int | None, Option(default="a free one")] = Field(None, ge=0, le=65535)
    """The port on 127.0.0.1 at which the page is served."""
    device: Device

    def present(self, result: Any) -> None:
        with result as running, suppress(KeyboardInterrupt):
            for notice in running.notices:
                typer.secho(notice, err=True, fg="yellow")
            typer.echo(f"Open {running.url}\nThe address holds this launch's key. Press Ctrl+C to stop.")
            running.wait()
