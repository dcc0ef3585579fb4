"""What the latest command used. The cache cannot tell, since it also keeps the work of patients who have changed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from vbiopsy.core.places import alias_of
from vbiopsy.core.settings import Document
from vbiopsy.runs.folder import PRIVATE, ResultsFolder

LATEST_FILE = f"{PRIVATE}/latest.json"


class LatestRun(Document):
    FORMAT: ClassVar[str] = "vbiopsy latest run"

    mask_previews: dict[str, str] = Field(default_factory=dict)
    own_tiles: dict[str, str] = Field(default_factory=dict)
    """Both by patient, relative to the results folder."""
    notices: tuple[str, ...] = ()
    model: str | None = None
    """The alias of where the model was, if a saved one was applied."""


def record_latest(
    folder: ResultsFolder,
    notices: Sequence[str],
    mask_previews: Mapping[str, Path],
    own_tiles: Mapping[str, Path],
    model: Path | None = None,
) -> None:
    def relative(paths: Mapping[str, Path]) -> dict[str, str]:
        private = folder.private.resolve()
        return {patient: (PRIVATE / path.relative_to(private)).as_posix() for patient, path in paths.items()}

    LatestRun(
        mask_previews=relative(mask_previews),
        own_tiles=relative(own_tiles),
        notices=tuple(notices),
        model=None if model is None else alias_of(model),
    ).write(folder.path / LATEST_FILE)
