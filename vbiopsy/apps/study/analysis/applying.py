"""What `run --model` and `crossval --model` both need."""

from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.runs.folder import writer_of

FITTED_OUTPUTS = ("model", "fold_encoders")


def require_no_study(out: Path) -> None:
    if any(writer_of(out / name) for name in FITTED_OUTPUTS):
        raise InputError(f"{out} holds a study, which would be lost by applying a model there; choose another --out")
