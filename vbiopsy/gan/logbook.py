"""What a training has to show so far, and its files in the progress folder."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from vbiopsy.core.files import TEMPORARY_PREFIX, atomic_file

HISTORY_FILE = "history.csv"


@dataclass
class Logbook:
    rows: list[dict[str, float]] = field(default_factory=list)
    """At each check: the tiles drawn so far (`images`), the mean losses since the last, and `measure_tiles`."""
    unreadable: list[str] = field(default_factory=list)
    """Why tiles had to be passed over."""
    symptom: str = ""
    """What looked wrong at the last check."""
    stopped: str = ""
    """Why the training ended early."""

    @property
    def warnings(self) -> list[str]:
        if self.stopped:
            return [f"Stopped: {self.stopped}."]
        return [f"The training may be diverging: at the last check, {self.symptom}."] if self.symptom else []

    def write(self, progress: Path, sheet: np.ndarray) -> None:
        """Files from beyond the last row, which a killed run left, are removed."""
        history = pd.DataFrame(self.rows).astype({"images": int}).set_index("images")
        latest = _sheet_path(progress, history.index[-1])
        with atomic_file(latest) as temporary:
            Image.fromarray(sheet).save(temporary, quality=90)
        with atomic_file(progress / HISTORY_FILE) as temporary:
            history.to_csv(temporary, float_format="%.5g")
        later = [path for path in progress.glob("sheet-*.jpg") if path.name > latest.name]
        for path in *later, *progress.glob(f"{TEMPORARY_PREFIX}*"):
            path.unlink()


def latest_sheet(progress: Path) -> Path:
    return _sheet_path(progress, pd.read_csv(progress / HISTORY_FILE)["images"].max())


def _sheet_path(progress: Path, images: int) -> Path:
    return progress / f"sheet-{images:09d}.jpg"
