"""What a report says of a study, before it is worded. `run` keeps it, so that other names or rows refit nothing."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from vbiopsy.core.frames import Frame
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.manifest import Choices
from vbiopsy.report.manuscript.checklist import Statement


@dataclass(frozen=True)
class ModelAccount:
    applied: bool
    """Whether it was a saved one, rather than fitted to these patients."""
    simulated: bool
    has_pack: bool
    is_tuned: bool
    coverage: float
    choices: dict[str, Choices]
    """By fold."""
    card: dict[str, str]
    ranges: Frame


@dataclass(frozen=True)
class Account:
    model: ModelAccount
    evaluation: Evaluation | None
    fdr: float
    persons: dict[str, str]
    """Of each patient who got a result."""
    seen_in_training: frozenset[str]
    failed_scores: frozenset[str]
    notes: tuple[str, ...]
    measured: Frame
    """As in agreement_measured.csv."""
    widths: Frame
    """`score` and the median `width` of its intervals, for every score."""
    meanings: Frame
    derived: Frame
    """What the images told of each patient: the tumor's size and the scanner."""
    methods: list[Statement]

    @property
    def scores(self) -> list[str]:
        return list(self.widths["score"])

    def to_json(self) -> str:
        return json.dumps(TypeAdapter(Account).dump_python(self, mode="json"))

    @classmethod
    def from_json(cls, text: str) -> "Account":
        return TypeAdapter(cls).validate_python(json.loads(text))
