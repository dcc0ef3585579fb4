"""Options that say where a command's input is, and how to read it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from vbiopsy.core.errors import InputError
from vbiopsy.core.option import Option


def files_in_cohort(table: Path) -> dict[Path, str]:
    """Any cell may name a file: also one in a column that is not used, or in a row that is refused."""
    from vbiopsy.core.tables import is_table, read_table
    from vbiopsy.inputs.cohort import COLUMNS, file_of

    files: dict[Path, str] = {}
    if not is_table(table):
        return files
    try:
        cells = read_table(table, expect=COLUMNS)
    except InputError:
        return files  # the command says why
    for cell in dict.fromkeys(cells.to_numpy()[cells.notna()]):
        with suppress(InputError):
            files.setdefault(file_of(cell, table.absolute().parent), cell)
    return files


CohortTable = Annotated[
    Path,
    Option("COHORT", "Cohort table (CSV, TSV or XLSX), one row a patient.", argument=True, lists_files=files_in_cohort),
]
Input = Annotated[
    Path,
    Option("INPUT", "A feature table; or a bag, tile or slide, or a folder of one of those kinds.", argument=True),
    Option(table="of values"),
]
Images = Annotated[
    Path, Option("TILES", "A folder of tiles, of larger images (with --mpp) or of slides.", argument=True)
]
Roi = Annotated[
    Path | None,
    Option("PATH", "Annotation file, a folder of them named as the slides are, or `auto` to have the tumor found."),
]
Mpp = Annotated[float | None, Option(help="µm per pixel, overriding the headers. Images are then cut into tiles.")]
Labels = Annotated[
    Path | None,
    Option("TABLE", "A row for each file, slide or patient.", default="labels.csv, else subfolders", table="of files"),
]
Group = Annotated[
    str | None, Option("COLUMN", "Names the patient; `file` if each is one.", default="patient, case or slide")
]
ExtractorName = Annotated[
    str | None, Option("NAME", "Instead of a pack's: texture:<model>[@<layer>], timm:<model>, uni, ...")
]
TileUm = Annotated[PositiveFloat | None, Option(help="A tile's side in µm.", default="128, or the extractor's own")]
TilePx = Annotated[PositiveInt | None, Option(help="A tile's side in pixels.", default="256, or the extractor's own")]
Heatmaps = Annotated[
    tuple[str, ...] | None,
    Option("SCORE", "A score to map on each slide.", default="the first two", flags=("--heatmap",)),
]
NoHeatmaps = Annotated[bool, Option(help="Draw no heat maps, unless --heatmap names some.", flags=("--no-heatmaps",))]


def wanted_heatmaps(named: tuple[str, ...] | None, turned_off: bool) -> tuple[str, ...] | None:
    """None leaves the choice to the command. Named scores win, since a --config file may hold the switch."""
    return () if turned_off and not named else named
