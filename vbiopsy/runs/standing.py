"""Whether a patient is used, given the doubts and what a person decided."""

from dataclasses import dataclass
from typing import Literal

from vbiopsy.runs.mask_records import MaskRecord
from vbiopsy.runs.review import REVIEW_FILE, Review
from vbiopsy.runs.status import Status

State = Literal["undoubted", "accepted", "taken", "rejected", "needs-review"]
"""A doubtful patient is `taken` by --accept-doubtful, and `accepted` by a decision."""

_LABELS = {
    "undoubted": "",
    "accepted": "accepted",
    "taken": "used without review",
    "rejected": "rejected",
    "needs-review": "needs review",
}
_LAPSED = f"the decision in {REVIEW_FILE} was about another mask (empty its mask_digest to apply it to this one)"


@dataclass(frozen=True)
class Standing:
    state: State
    remarks: tuple[str, ...] = ()
    """The doubts, and what became of them."""

    @property
    def is_used(self) -> bool:
        return self.state not in ("rejected", "needs-review")

    @property
    def label(self) -> str:
        return _LABELS[self.state]

    def left_out(self, patient: str) -> Status:
        """The status of one who is not used."""
        status: Literal["rejected", "needs-review"] = "rejected" if self.state == "rejected" else "needs-review"
        return Status(patient, status, "review", "; ".join(self.remarks))


def standing_of(patient: str, mask: MaskRecord, review: Review, accept_doubtful: bool = False) -> Standing:
    if patient in review.problems:
        return Standing("needs-review", (*mask.doubts, review.problems[patient]))
    decision = review.decisions.get(patient)
    if decision and decision.mask in (None, mask.digest):
        state: State = "accepted" if decision.accepted else "rejected"
        how = "chosen in the explorer" if decision.accepted and mask.origin == "chosen" else f"{state} in {REVIEW_FILE}"
        return Standing(state, (*mask.doubts, f"the mask was {how}"))

    doubts = list(mask.doubts)
    if decision and decision.chosen and mask.origin != "own":
        doubts.append("it is not the mask that was chosen in the explorer")
    elif decision and not decision.accepted and mask.origin == "automatic":
        # New weights or libraries may give the same wrong lesion with a few voxels changed.
        doubts.append("the segmenter's earlier mask was rejected")
    remarks = (*doubts, _LAPSED) if decision else tuple(doubts)
    if not doubts:
        return Standing("undoubted", remarks)
    if accept_doubtful:
        return Standing("taken", (*remarks, "taken unreviewed, by --accept-doubtful"))
    return Standing("needs-review", remarks)
