"""An ensemble in memory, and as a folder: ensemble.json and a classifier's folder for each member.

Members that share their backbone store it once, in the first, and their heads in heads.safetensors.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field

from vbiopsy.apps.classifiers.ensemble.cases import Cases, Unit
from vbiopsy.apps.classifiers.ensemble.settings import MAX_MEMBERS
from vbiopsy.apps.classifiers.ensemble.verdicts import MAJORITY, Rule, Verdicts, judge
from vbiopsy.classifiers.files import load_classifier, save_classifier
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.trained_on import TrainedOn, classifier_record
from vbiopsy.core.errors import InputError, as_path
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.settings import Document
from vbiopsy.learn.tile_sets import Tiles
from vbiopsy.learn.weights import read_tensors, write_tensors
from vbiopsy.scoring.targets import Target

ENSEMBLE_FOLDER, ENSEMBLE_FILE, HEADS_FILE = "ensemble", "ensemble.json", "heads.safetensors"


class EnsembleSpec(Document):
    FORMAT: ClassVar[str] = "vbiopsy ensemble"

    members: int = Field(ge=1, le=MAX_MEMBERS)
    shared_backbone: bool
    rule: Rule
    unit: Unit
    """What the pooled thresholds were fixed on."""
    tuned: bool = False
    """Whether the backbone learned from these patients' labels, here or at an earlier stage."""
    patients: TrainedOn = Field(default={})
    """Those of earlier stages are included."""


@dataclass(frozen=True)
class Ensemble:
    members: tuple[TileClassifier, ...]
    spec: EnsembleSpec

    @classmethod
    def of(cls, members: Iterable[TileClassifier], rule: Rule, unit: Unit) -> "Ensemble":
        members = tuple(members)
        shared = all(member.network is members[0].network for member in members)
        return cls(members, EnsembleSpec(members=len(members), shared_backbone=shared, rule=rule, unit=unit))

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.members[0].targets

    def trained_on(self, patients: TrainedOn, tuned: bool) -> "Ensemble":
        return Ensemble(self.members, self.spec.model_copy(update={"patients": patients, "tuned": tuned}))

    def judge(self, tiles: Tiles, cases: Cases) -> Verdicts:
        first = self.members[0]
        if self.spec.shared_backbone:
            features = first.embed(first.prepared(tiles))
            predictions = [member.predict_features(features) for member in self.members]
        else:
            predictions = [member.predict(tiles) for member in self.members]
        return judge(self.spec.rule, self.targets, np.stack(predictions), cases)

    def score(self, tiles: Tiles) -> pd.DataFrame:
        """One row for each uint8 tile: the members' mean probability, or their share of votes."""
        rows, unknown = np.arange(len(tiles)), np.full((len(tiles), len(self.targets)), np.nan)
        return self.judge(tiles, Cases.of(rows, rows, None, unknown)).tiles.scores


def save_ensemble(folder: Path, ensemble: Ensemble) -> None:
    """It replaces what is at `folder`."""
    shared = ensemble.spec.shared_backbone
    with atomic_folder(folder) as temporary:
        for number, member in enumerate(ensemble.members[: 1 if shared else None], start=1):
            save_classifier(temporary / f"member-{number}", member)
        if shared:
            heads = [member.head.state_dict() for member in ensemble.members]
            stacked = {part: torch.stack([head[part] for head in heads]) for part in heads[0]}
            write_tensors(stacked, temporary / HEADS_FILE)
        ensemble.spec.write(temporary / ENSEMBLE_FILE)


def find_ensemble(folder: str | Path) -> Path | None:
    """The ensemble's own folder, given that or the results that hold it; None if it holds something else."""
    top = as_path("folder", folder, "the folder that `vbiopsy train ensemble` wrote")
    return next((each for each in (top, top / ENSEMBLE_FOLDER) if (each / ENSEMBLE_FILE).is_file()), None)


def load_ensemble(folder: str | Path, device: str | torch.device = "auto") -> Ensemble:
    """A single classifier's folder gives an ensemble of one, which calls at a probability of a half."""
    if not (own := find_ensemble(folder)):
        single = load_classifier(folder, device)
        halves = {target.name: MAJORITY for target in single.targets if len(target.classes) == 2}
        rule = Rule(combine="average", tile_thresholds=halves, pooled_thresholds=halves)
        return Ensemble.of([single], rule, "patient").trained_on(classifier_record(folder), tuned=True)
    spec = EnsembleSpec.read(own / ENSEMBLE_FILE)
    stored = [own / f"member-{number + 1}" for number in range(1 if spec.shared_backbone else spec.members)]
    if missing := [path.name for path in stored if not path.is_dir()]:
        raise InputError(f"{own} lacks {missing[0]}; copy the whole folder again")
    members = [load_classifier(path, device) for path in stored]
    if any(member.spec != members[0].spec for member in members):
        raise InputError(f"the members in {own} are not of one ensemble; copy the whole folder again")
    return Ensemble(tuple(_with_heads(members[0], own, spec.members) if spec.shared_backbone else members), spec)


def _with_heads(first: TileClassifier, folder: Path, count: int) -> list[TileClassifier]:
    members = [TileClassifier(first.network, first.spec).to(first.device) for _ in range(count)]
    try:
        heads = read_tensors(folder / HEADS_FILE)
        for number, member in enumerate(members):
            member.head.load_state_dict({part: tensor[number] for part, tensor in heads.items()})
    except (InputError, RuntimeError, IndexError) as error:
        raise InputError(f"{folder / HEADS_FILE} does not hold {count} heads; copy the whole folder again") from error
    return members
