"""`vbiopsy explain counterfactual`: patch groups that take tiles to the other side of a model's call."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from vbiopsy.apps.explain.counterfactuals.groups import Achieved, outcome, patch_group
from vbiopsy.apps.explain.counterfactuals.mapper import Mapper, load_mapper
from vbiopsy.apps.explain.counterfactuals.pairing import require_same_model
from vbiopsy.apps.explain.counterfactuals.settings import Editing
from vbiopsy.apps.explain.counterfactuals.strips import HEAT, group_strips
from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.predictors import Predictor, TorchModel
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.models import Classifier, choose_predictor
from vbiopsy.apps.explain.options import CounterfactualOptions
from vbiopsy.apps.explain.report.counterfactuals import GROUP_CAPTION, achieved_headline, groups_sections
from vbiopsy.apps.explain.results import Explaining, Explanation
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.core.progress import track
from vbiopsy.core.tables import column_key
from vbiopsy.core.tables.columns import distinct_names
from vbiopsy.packs.manifest import read_scores
from vbiopsy.packs.pack import Pack
from vbiopsy.report.page import Block
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack

PAIRS_FOLDER = "pairs"


@command
def explain_counterfactual(options: CounterfactualOptions) -> Explanation:
    options, pack = with_pack(options)
    mapper = load_mapper(options.mapper, pack)
    name = mapper.spec.score
    predictor = _of_score(pack, name, score=options.score, classifier=options.classifier, model=options.model)
    if column_key(predictor.name) != column_key(name):
        raise InputError(
            f"the mapper flips {name}, and this model gives {predictor.name}; give the one it learned from"
        )
    if options.score is not None and not mapper.spec.fingerprint:
        # Such a mapper learned from the score as the pack stores it, which may be the probability of the low class.
        stored = read_scores(pack.folder, as_stored=True)[predictor.name]
        mapper.backwards = stored.meaning != pack.scores[predictor.name].meaning
    judge = None
    if isinstance(options.judge, TorchModel):
        judge = replace(_of_score(pack, name, model=options.judge), name="judge")
    elif options.judge is not None:
        judge = replace(_of_score(pack, name, classifier=options.judge), name="judge")
    with Explaining(options, pack, PAIRS_FOLDER) as folder:
        tiles = folder.noting(Reader.of(options, pack).sample(options.input, options.editing.examples))
        note = require_same_model(mapper, predictor, tiles.features)
        folder.notes += [note] if note else []
        pictures, summary = write_groups(folder, mapper, predictor, judge, tiles, options.editing)
        achieved = Achieved.of(summary, options.seed)
        headline = achieved_headline(predictor.label, achieved)
        kind = "CAM-blended" if options.editing.blend else "whole tile"
        sections = groups_sections(headline, {kind: achieved}, summary, pictures)
        predictors = [predictor, judge] if judge else [predictor]
        return folder.conclude(f"Counterfactuals of {predictor.label}", headline, sections, summary, predictors)


def write_groups(
    folder: Explaining,
    mapper: Mapper,
    predictor: Predictor,
    judge: Predictor | None,
    tiles: Examples,
    settings: Editing,
) -> tuple[list[Block], pd.DataFrame]:
    """The sheets, and each group's two ends in pairs/low and pairs/high, as a reader study takes them."""
    names = distinct_names(tiles.names[: settings.examples])
    outcomes = []

    def sheets() -> Iterator[Sheet]:
        for row, name in enumerate(track(names, "Editing tiles")):
            group = patch_group(mapper, predictor, tiles.features[row], settings)
            outcomes.append(outcome(group, predictor, judge))
            yield Sheet.of(name, group_strips(group, predictor, judge, tiles.real(row)), [predictor])

    pictures = folder.draw(sheets(), GROUP_CAPTION)
    summary = pd.DataFrame(outcomes, pd.Index(names, name="tile")).infer_objects().astype({"flipped": "boolean"})
    edits = folder.steps[folder.steps["strip"] != HEAT].groupby("sheet")["file"]
    stems = file_stems(names)
    with atomic_folder(folder.claim(PAIRS_FOLDER)) as pairs:
        for side in "low", "high":
            (pairs / side).mkdir()
            for name, file in edits.last().where(summary["toward"] == side, edits.first()).items():
                shutil.copyfile(folder.path / file, pairs / side / f"{stems[name]}.png")
    return pictures, summary.reset_index()


def _of_score(
    pack: Pack,
    name: str,
    *,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
) -> Predictor:
    """The class is always the mapper's: with another, every edit would go the wrong way."""
    has_classes = classifier is not None or bool(getattr(model, "classes", ()))
    return choose_predictor(
        pack, score=score, classifier=classifier, model=model, positive=name if has_classes else None
    )
