"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CohortTable = Annotated[Path, Argument(metavar="COHORT", help="Cohort table (CSV, TSV or XLSX), one row a patient.")]
Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
Pack = Annotated[str | None, Option(metavar="P", help="A pack's name or folder.", show_default="histoxgan-ctranspath")]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML; options override it.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same result.", show_default="0")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.", show_default="auto")]
Extractor = Annotated[
    str | None, Option(metavar="NAME", help="Instead of a pack's: texture:<model>[@<layer>], timm:<model>, uni, ...")
]
TileUm = Annotated[float | None, Option(help="A tile's side in µm.", show_default="128, or the extractor's own")]
TilePx = Annotated[int | None, Option(help="A tile's side in pixels.", show_default="256, or the extractor's own")]
Workers = Annotated[int | None, Option(help="Patients worked on at once.", show_default="from cores and memory")]
