"""All that is doubtful or worth noting in a study and its mask, whoever made the mask."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.mri.mask_doubts import mask_doubts
from vbiopsy.mri.mask_notes import mask_notes
from vbiopsy.mri.phase_doubts import phase_doubts
from vbiopsy.mri.study import Study


@dataclass(frozen=True)
class Findings:
    doubts: tuple[str, ...]
    """Each withholds the patient until a person has looked."""
    notes: tuple[str, ...]


def examine(study: Study, tumor: np.ndarray, *, own: bool = False) -> Findings:
    """`own` is for a mask that a person gave, which is doubted only for a gross fault."""
    doubts = (*phase_doubts(study, tumor), *mask_doubts(study, tumor, own=own))
    return Findings(doubts, tuple(mask_notes(study, tumor, own=own)))
