"""`vbiopsy explain audit`: how much of a model's prediction is stain, before and after normalization."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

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
from vbiopsy.apps.explain.methods.predictors import Predictor, TorchModel
from vbiopsy.apps.explain.methods.restaining import STAIN_NAMES
from vbiopsy.apps.explain.methods.stains import Normalization, classic_normalization
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.models import Classifier, as_list, choose_predictor, classifier_predictor
from vbiopsy.apps.explain.report.audit import audit_headline, audit_sections
from vbiopsy.apps.explain.results import Explanation, Page, check_outputs, conclude
from vbiopsy.apps.explain.settings import AuditSettings
from vbiopsy.apps.explain.sheets import write_sheets
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE
from vbiopsy.classifiers.tiles import TileSet, read_batch
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.settings import checked_options
from vbiopsy.gan.normalizer.network import load_normalizer
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack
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
def explain_audit(
    input: Path | str,
    *,
    out: Path | str,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
    labels: Path | str | None = None,
    target: str | None = None,
    group: str | None = None,
    backbone: str = DEFAULT_BACKBONE,
    weights: Path | str | None = None,
    normalize: str | Sequence[str] = (),
    normalizer: Path | str | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Audit a model on tiles like `input`: as it is, and behind each of `normalize` and a CycleGAN `normalizer`.

    Given a `target` in place of a model, such as the site, a classifier is trained for it after each normalization.
    Further keywords are `AuditSettings`.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    methods = list(dict.fromkeys(method.lower() for method in as_list(normalize)))
    settings = checked_options(AuditSettings, "explain audit", normalize=methods, **options)
    config, opened = open_pack(config, out)
    stages = [Normalization.none(), *map(classic_normalization, settings.normalize)]
    if normalizer is not None:
        stages.append(Normalization("CycleGAN", load_normalizer(normalizer).to(opened.device)))
    reader = Reader(opened, config, out, roi, mpp)
    with ResultsFolder(out, "explain audit") as folder:
        check_outputs(folder, COMPONENTS_FILE, DIRECTIONS_FILE)
        if target is None and labels is None and group is None:
            given = choose_predictor(opened, score=score, classifier=classifier, model=model, positive=positive)
            if given.reads == "features" and opened.space.stain != "none":
                given = classic_normalization(opened.space.stain).before(given)
            sample, models = reader.sample(input, settings.sample), iter([(given, UNDEFINED)] * len(stages))
        elif score is None and classifier is None and model is None:
            tiles = reader.labelled_tiles(input, labels, as_list(target), group, positive)
            rows = np.random.default_rng(config.seed).permutation(len(tiles))[: settings.sample]
            sample = Examples.embedded(tiles.rows(rows), opened)
            models = (_train(tiles, stage, opened, backbone, weights, settings.folds, config.seed) for stage in stages)
        else:
            raise InputError("give either a model to audit, or a --target to train one for; not both")
        real = None if sample.tiles is None else read_batch(sample.tiles, range(len(sample))[:MOST_RESTAINED])
        audited = []
        for stage, (bare, held_out) in zip(stages, models, strict=True):
            predictor = stage.before(bare)
            found = audit_model(predictor, sample.features, real, settings.components, config.seed)
            audited.append(_Audited(stage.name, predictor, found, held_out))

        written = write_sheets(folder, _sheets(audited, sample, settings))
        summary, components = _summary(audited), pd.concat(map(_components, audited), ignore_index=True)
        folder.write_table(COMPONENTS_FILE, components)
        leading = [
            replace(direction, name=f"{direction.name} ({one.normalization})")
            for one in audited
            for direction in one.audit.directions[: settings.components]
        ]
        save_directions(leading, opened.space, folder.claim(DIRECTIONS_FILE))
        name, predictors = audited[0].predictor.name, [one.predictor for one in audited]
        headline = audit_headline(name, summary)
        sections = audit_sections(headline, summary, components, written.blocks, len(sample))
        page = Page(f"Audit of {name}", headline, sections, sample.statuses, sample.notes)
        return conclude(folder, config, settings, opened, predictors, written, summary, page)


def _train(
    tiles: LabelledTiles,
    stage: Normalization,
    pack: Pack,
    backbone: str,
    weights: Path | str | None,
    folds: int,
    seed: int,
) -> tuple[Predictor, Estimate]:
    """A linear head on the backbone's features of the normalized tiles, and its AUROC on held-out patients."""
    if len(tiles.classes) != 2:
        found = some_of(tiles.classes, 12) or "numbers"
        raise InputError(f"the audit trains a model of two classes, and the target has {found}; name --positive")
    normalized = TileSet(lambda row: stage.of_tile(tiles.tiles[row], pack.device), len(tiles))
    trainer = Trainer(backbone, normalized, tiles.labels, device=pack.device, groups=tiles.groups, weights=weights)
    predictor, positive = classifier_predictor(pack, trainer.fit(seed=seed)), tiles.codes == 1
    fold_of = folds_with_both_sides(positive, tiles.groups, folds, seed)
    if tiles.group_by is None or not fold_of.any():
        return predictor, UNDEFINED
    return predictor, auroc(out_of_fold(trainer, fold_of, seed).to_numpy()[:, 0], positive, tiles.groups, fold_of)


def _sheets(audited: Sequence[_Audited], sample: Examples, settings: AuditSettings) -> Iterator[Sheet]:
    """The sample is in random order, so its first tiles are not picked for their looks."""
    rows, steps = range(min(settings.examples, len(sample))), settings.steps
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
