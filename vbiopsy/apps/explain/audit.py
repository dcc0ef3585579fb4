"""`vbiopsy explain audit`: how much of a model's prediction is stain, before and after normalization."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.fitting import folds_with_both_sides
from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.audit import (
    MOST_RESTAINED,
    Audit,
    audit_model,
    component_strip,
    recolored_strip,
    restained_strip,
)
from vbiopsy.apps.explain.methods.directions import DIRECTIONS_FILE, save_directions
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.restaining import STAIN_NAMES
from vbiopsy.apps.explain.methods.stains import Normalization, classic_normalization
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.models import classifier_predictor, predictor_of
from vbiopsy.apps.explain.options import AuditOptions
from vbiopsy.apps.explain.report.audit import audit_headline, audit_sections
from vbiopsy.apps.explain.results import Explaining, Explanation
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.gan.normalizer.network import load_normalizer
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.learn.tile_sets import TileSet, read_batch
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import UNDEFINED, auroc

COMPONENTS_FILE = "components.csv"


@dataclass(frozen=True)
class _Audited:
    normalization: str
    predictor: Predictor
    audit: Audit
    auroc: Estimate
    """Of a model that was trained here, on held-out patients."""


@command
def explain_audit(options: AuditOptions) -> Explanation:
    options, pack = with_pack(options)
    stages = [Normalization.none(), *map(classic_normalization, options.normalize)]
    if options.normalizer is not None:
        stages.append(Normalization("CycleGAN", load_normalizer(options.normalizer).to(pack.device)))
    reader = Reader.of(options, pack)
    with Explaining(options, pack, COMPONENTS_FILE, DIRECTIONS_FILE) as folder:
        if options.target is None and options.labels is None and options.group is None:
            given = predictor_of(options, pack)
            if given.reads == "features" and pack.space.stain != "none":
                given = classic_normalization(pack.space.stain).before(given)
            sample = reader.sample(options.input, options.sample)
            models = iter([(given, UNDEFINED)] * len(stages))
        elif options.score is None and options.classifier is None and options.model is None:
            targets = [] if options.target is None else [options.target]
            tiles = reader.labelled_tiles(options.input, options.labels, targets, options.group, options.positive)
            rows = np.random.default_rng(options.seed).permutation(len(tiles))[: options.sample]
            sample = Examples.embedded(tiles.rows(rows), pack)
            models = (_train(tiles, stage, pack, options) for stage in stages)
        else:
            raise InputError("give either a model to audit, or a --target to train one for; not both")
        folder.noting(sample)
        real = None if sample.tiles is None else read_batch(sample.tiles, range(len(sample))[:MOST_RESTAINED])
        audited = []
        for stage, (bare, held_out) in zip(stages, models, strict=True):
            predictor = stage.before(bare)
            found = audit_model(predictor, sample.features, real, options.components, options.seed)
            audited.append(_Audited(stage.name, predictor, found, held_out))

        pictures = folder.draw(_sheets(audited, sample, options))
        summary = _summary(audited)
        components = pd.concat(map(_components, audited), ignore_index=True)
        folder.write_table(COMPONENTS_FILE, components)
        leading = [
            replace(direction, name=f"{direction.name} ({one.normalization})")
            for one in audited
            for direction in one.audit.directions[: options.components]
        ]
        save_directions(leading, pack.space, folder.claim(DIRECTIONS_FILE))
        predictors = [one.predictor for one in audited]
        name = predictors[0].label
        headline = audit_headline(name, summary)
        sections = audit_sections(headline, summary, components, pictures, len(sample))
        return folder.conclude(f"Audit of {name}", headline, sections, summary, predictors)


def _train(tiles: LabelledTiles, stage: Normalization, pack: Pack, options: AuditOptions) -> tuple[Predictor, Estimate]:
    """A linear head on the backbone's features of the normalized tiles, and its AUROC on held-out patients."""
    if len(tiles.classes) != 2:
        found = some_of(tiles.classes, 12) or "numbers"
        raise InputError(f"the audit trains a model of two classes, and the target has {found}; name --positive")
    normalized = TileSet(lambda row: stage.of_tile(tiles.tiles[row], pack.device), len(tiles))
    trainer = Trainer(
        options.backbone, normalized, tiles.labels, device=pack.device, groups=tiles.groups, weights=options.weights
    )
    predictor = classifier_predictor(pack, trainer.fit(seed=options.seed))
    positive = tiles.codes == 1
    fold_of = folds_with_both_sides(positive, tiles.groups, options.folds, options.seed)
    if tiles.group_by is None or not fold_of.any():
        return predictor, UNDEFINED
    held_out = out_of_fold(trainer, fold_of, options.seed).to_numpy()[:, 0]
    return predictor, auroc(held_out, positive, tiles.groups, fold_of)


def _sheets(audited: Sequence[_Audited], sample: Examples, options: AuditOptions) -> Iterator[Sheet]:
    """The sample is in random order, so its first tiles are not picked for their looks."""
    rows = range(min(options.examples, len(sample)))
    steps = options.steps
    for one in track(audited, "Drawing components"):
        model, audit = one.predictor, one.audit
        prefix = "" if one is audited[0] else f"{one.normalization}-"
        for rank, (direction, test) in enumerate(zip(audit.directions, audit.tests, strict=False), start=1):
            strips = [component_strip(sample.names[n], model, sample.features[n], direction, steps) for n in rows]
            strips = [replace(strip, real=sample.real(row)) for row, strip in enumerate(strips)]
            strips.insert(1, recolored_strip(strips[0], model, test))
            yield Sheet.of(f"{prefix}component-{rank}", strips, [model])
        tile = model.pack.reconstruct(sample.features[:1])[0]
        restained = restained_strip(sample.names[0], model, tile, audit.swing, steps)
        yield Sheet.of(f"{prefix}restained", [replace(restained, real=sample.real(0))], [model])


def _summary(audited: Sequence[_Audited]) -> pd.DataFrame:
    rows = [
        (
            one.normalization,
            one.audit.stain_driven,
            *astuple(one.audit.swing.size),
            one.audit.contributions[0],
            one.audit.tests[0].stain_share.value,
            *astuple(one.auroc),
            *np.expm1(one.audit.swing.direction),
        )
        for one in audited
    ]
    stain = ["stain_driven", "stain_swing", "ci_low", "ci_high", "contribution", "stain_share"]
    return pd.DataFrame(rows, columns=["normalization", *stain, "auroc", "auroc_low", "auroc_high", *STAIN_NAMES])


def _components(one: _Audited) -> pd.DataFrame:
    audit, ranks = one.audit, np.arange(1, len(one.audit.directions) + 1)
    shares = {"component": ranks, "contribution": audit.contributions, "variance": audit.variances}
    tests = [(test.effect, *astuple(test.stain_share)) for test in audit.tests]
    tested = pd.DataFrame(tests, columns=["effect", "stain_share", "ci_low", "ci_high"])
    return pd.DataFrame({"normalization": one.normalization} | shares).join(tested)
