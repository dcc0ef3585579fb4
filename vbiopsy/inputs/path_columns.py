"""Columns of a cohort table that hold paths. One that was passed over would have every tumor segmented instead."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import column_key

IGNORED_PREFIX = "_"
# Words in a column's name that suggest which column was meant.
_HINTS = {
    "mask": "mask|seg|gtv|ctv|voi|label|contour|lesion",
    "box": "box",
    "histology": "hist|slide|wsi|bag",
    "roi": "roi|annot",
}
_VOLUME = re.compile(r".*\.(nii|nii\.gz|nrrd|nhdr|mha|mhd)", re.IGNORECASE)
_FILE = re.compile(r".*\.(gz|nii|nrrd|mha|mhd|dcm|svs|tiff?|ndpi|mrxs|h5|pt|xml|json|geojson|csv)", re.IGNORECASE)


def require_paths_read(path: Path, table: pd.DataFrame, read: Collection[str]) -> None:
    """`read` names the columns whose files are read."""
    for name in table.columns:
        if name in read or name == "patient" or name.startswith(IGNORED_PREFIX):
            continue
        meant = [known for known, hint in _HINTS.items() if re.search(hint, column_key(name))]
        cell = next((cell for cell in table[name].dropna() if _is_path(cell, path.parent, bool(meant))), None)
        if cell is not None:
            raise InputError(
                f"{path}: column {name!r} holds files ({cell}), which would not be read; {_naming(table, meant, cell)}"
                f", or name it `{IGNORED_PREFIX}{name}` to have it ignored"
            )
    if "roi" in table:
        _require_slide_annotations(path, table)


def _is_path(cell: str, root: Path, hinted: bool) -> bool:
    """A bare word, such as a site, may be a folder's name by chance."""
    text = cell.strip('"').replace("\\", "/")
    place = root / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on a file named ~x)
    if os.path.isfile(place) or (hinted and _FILE.fullmatch(text)):  # noqa: PTH113 (Path's raises on a long remark)
        return True
    is_folder_name = "/" in text.strip("./") or (hinted and not text.isdigit())
    return is_folder_name and os.path.isdir(place)  # noqa: PTH112


def _naming(table: pd.DataFrame, meant: list[str], cell: str) -> str:
    likely = "mask" if _VOLUME.fullmatch(cell) and meant[:1] != ["box"] else next(iter(meant), None)
    if likely and likely not in table:
        return f"name it `{likely}`" + (" if these are the tumor's masks" if not meant else "")
    return "move them to the column for such files (`dce` for a whole MRI study, `post2`, `mask`, `histology`, ...)"


def _require_slide_annotations(path: Path, table: pd.DataFrame) -> None:
    """Radiologists call the tumor's mask an ROI."""
    has_slides = "histology" in table and table["histology"].notna().any()
    for cell in table["roi"].dropna():
        is_dicom = cell.lower().endswith(".dcm") or os.path.isdir(path.parent / cell)  # noqa: PTH112
        if _VOLUME.fullmatch(cell.strip('"')) or (is_dicom and not has_slides):
            raise InputError(
                f"{path}: column `roi` is for a slide's annotation, and {cell} is none; "
                "if it is the tumor's mask on the MRI, name the column `mask`"
            )
