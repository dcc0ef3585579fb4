"""`vbiopsy train mapper`: learn the edit that flips a model's call."""

import copy
from pathlib import Path
from typing import cast

from timm.models import ResNet

from vbiopsy.apps.explain.counterfactual import PAIRS_FOLDER, write_groups
from vbiopsy.apps.explain.counterfactuals.mapper import MAPPER_FOLDER, save_mapper
from vbiopsy.apps.explain.counterfactuals.settings import TRUNK, Editing, MapperTraining
from vbiopsy.apps.explain.counterfactuals.training import LEAST_ON_A_SIDE, fit_mapper
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.explain.methods.predictors import TorchModel
from vbiopsy.apps.explain.models import Classifier, choose_predictor
from vbiopsy.apps.explain.report.counterfactuals import training_sections
from vbiopsy.apps.explain.results import Explanation, Page, check_outputs, conclude
from vbiopsy.classifiers.backbones import load_backbone
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.settings import checked_options
from vbiopsy.gan.perceptual import STAGES, Lpips
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack

SHOWN_TILES = 4
"""Kept out of training, for the report."""
SMALL_TILE_PX, SMALL_TILE_STAGES = 128, 3


@command
def train_mapper(
    input: Path | str,
    *,
    out: Path | str,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
    weights: Path | str | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Write `out`/mapper, from unlabelled tiles, slides, bags or vectors of both classes. Repeat the call to resume.

    `weights` is a local copy of timm's resnet18.a1_in1k. Further keywords are `MapperTraining`, such as `steps=2000`.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(MapperTraining, "train mapper", **options)
    config, opened = open_pack(config, out)
    predictor = choose_predictor(opened, score=score, classifier=classifier, model=model, positive=positive)
    tile_px = opened.space.tile_px
    trunk = cast(ResNet, load_backbone(TRUNK, tile_px, Path(weights) if weights else None).module)
    own = settings.perceptual.removeprefix("timm:") == TRUNK.removeprefix("timm:")
    perceptual = copy.deepcopy(trunk) if own else load_backbone(settings.perceptual, tile_px, None).module
    lpips = Lpips(perceptual, SMALL_TILE_STAGES if tile_px <= SMALL_TILE_PX else STAGES)
    with ResultsFolder(out, "train mapper") as folder:
        check_outputs(folder, MAPPER_FOLDER, PAIRS_FOLDER, "training.csv")
        tiles = Reader(opened, config, out, roi, mpp).sample(input, settings.sample + SHOWN_TILES)
        if len(tiles) < (least := SHOWN_TILES + 2 * LEAST_ON_A_SIDE):
            raise InputError(f"{input} gives {len(tiles)} tiles, and a mapper needs {least}; give a few hundred")
        learned = tiles.features[SHOWN_TILES:]
        fitted = fit_mapper(predictor, learned, trunk, lpips, settings, config.seed, folder.private)
        with atomic_folder(folder.claim(MAPPER_FOLDER)) as temporary:
            save_mapper(fitted.mapper, temporary)
        folder.write_table("training.csv", fitted.history.reset_index())

        shown = Editing(examples=SHOWN_TILES, blend=False)
        written, summary = write_groups(folder, fitted.mapper, predictor, None, tiles, shown)
        flipped = fitted.history["flipped"].tail(settings.steps // 5 + 1).mean()
        headline = (
            f"Trained a mapper for {predictor.name} on {len(learned)} tiles; in its last steps it flipped "
            f"{flipped:.0%} of the calls. Use it with --mapper {folder.path}."
        )
        sections = training_sections(headline, fitted.history, written.blocks)
        page = Page(f"A mapper for {predictor.name}", headline, sections, tiles.statuses, tiles.notes)
        return conclude(folder, config, settings, opened, [predictor], written, summary, page)
