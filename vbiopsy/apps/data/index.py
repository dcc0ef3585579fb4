"""The Commons' index, which installs with its client: one row a series, with names and counts but no geometry.

The client's own object is not made: it loads every collection, and importing it sets up the root logger.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from vbiopsy.core.errors import InputError, import_extra

_VARIABLE = "VBIOPSY_IDC_INDEX"
_TEXTS = {
    "collection_id": "collection",
    "PatientID": "patient",
    "StudyInstanceUID": "study_uid",
    "StudyDate": "study_date",
    "StudyDescription": "study_description",
    "SeriesInstanceUID": "uid",
    "Modality": "modality",
    "SeriesDescription": "description",
    "license_short_name": "licence",
    "aws_bucket": "bucket",
    "crdc_series_uuid": "folder",
}
_NUMBERS = {"SeriesNumber": "number", "instanceCount": "n_files", "series_size_MB": "size_mb"}


@dataclass(frozen=True)
class IndexedSeries:
    collection: str
    patient: str
    study_uid: str
    study_date: str
    study_description: str
    uid: str
    modality: str
    description: str
    licence: str
    bucket: str
    folder: str
    """Its place in the bucket."""
    number: int
    n_files: int
    size_mb: float


def index_is_installed() -> bool:
    return bool(find_spec("pyarrow") and (os.environ.get(_VARIABLE) or find_spec("idc_index_data")))


def read_index(collections: Sequence[str]) -> list[IndexedSeries]:
    """The MRI, masks and slides of these collections, by series number."""
    import_extra("pyarrow", "data")
    path = Path(os.environ.get(_VARIABLE) or import_extra("idc_index_data", "data").IDC_INDEX_PARQUET_FILEPATH)
    wanted = [("collection_id", "in", list(collections)), ("Modality", "in", ["MR", "SEG", "SM"])]
    try:
        rows = pd.read_parquet(path, columns=[*_TEXTS, *_NUMBERS], filters=wanted)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as the Commons' index ({str(error).splitlines()[0]}); "
            f"install idc-index again, or unset {_VARIABLE}"
        ) from error
    texts = rows[list(_TEXTS)].astype("string").fillna("")
    numbers = rows[list(_NUMBERS)].apply(pd.to_numeric, errors="coerce").fillna(0)
    table = texts.join(numbers).rename(columns=_TEXTS | _NUMBERS).astype({"number": int, "n_files": int})
    return [IndexedSeries(**row) for row in table.sort_values(["number", "uid"]).to_dict("records")]
