"""A decision that was written by hand names no mask, and is tied to the one that its writer could see."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.mri.mask_digest import mask_digest
from vbiopsy.runs.review import Decision, Review, chosen_path, editing_review


def bind_decisions(folder: Path, masks: Mapping[str, Path]) -> Review:
    """Tie each row that was written by hand to the patient's file in `masks`, if there is one."""
    with editing_review(folder, masks) as review:
        unbound = {patient: decision for patient, decision in review.decisions.items() if decision.mask is None}
        for patient, decision in unbound.items():
            with suppress(InputError):
                digest = mask_digest(masks[patient])
                was_chosen = chosen_path(folder, patient, digest).exists()
                review.decide(patient, Decision(decision.accepted, digest, was_chosen))
    return review
