"""`vbiopsy train mapper`: learn the edit that flips a model's call."""

import copy
from typing import cast

from timm.models import ResNet

from vbiopsy.apps.explain.counterfactual import PAIRS_FOLDER, write_groups
from vbiopsy.apps.explain.counterfactuals.mapper import MAPPER_FOLDER, save_mapper
from vbiopsy.apps.explain.counterfactuals.settings import TRUNK, Editing
from vbiopsy.apps.explain.counterfactuals.training import LEAST_ON_A_SIDE, fit_mapper
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.explain.models import predictor_of
from vbiopsy.apps.explain.options import MapperOptions
from vbiopsy.apps.explain.report.counterfactuals import training_sections
from vbiopsy.apps.explain.results import Explaining, Explanation
from vbiopsy.classifiers.backbones import load_backbone
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.gan.perceptual import STAGES, Lpips
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack

SHOWN_TILES = 4
"""Kept out of training, for the report."""
SMALL_TILE_PX, SMALL_TILE_STAGES = 128, 3


@command
def train_mapper(options: MapperOptions) -> Explanation:
    options, pack = with_pack(options)
    predictor = predictor_of(options, pack)
    settings = options.training
    tile_px = pack.space.tile_px
    trunk = cast(ResNet, load_backbone(TRUNK, tile_px, options.weights).module)
    own = settings.perceptual.removeprefix("timm:") == TRUNK.removeprefix("timm:")
    perceptual = copy.deepcopy(trunk) if own else load_backbone(settings.perceptual, tile_px, None).module
    lpips = Lpips(perceptual, SMALL_TILE_STAGES if tile_px <= SMALL_TILE_PX else STAGES)
    with Explaining(options, pack, MAPPER_FOLDER, PAIRS_FOLDER, "training.csv") as folder:
        tiles = folder.noting(Reader.of(options, pack).sample(options.input, settings.sample + SHOWN_TILES))
        least = SHOWN_TILES + 2 * LEAST_ON_A_SIDE
        if len(tiles) < least:
            raise InputError(
                f"{options.input} gives {len(tiles)} tiles, and a mapper needs {least}; give a few hundred"
            )
        learned = tiles.features[SHOWN_TILES:]
        fitted = fit_mapper(predictor, learned, trunk, lpips, settings, options.seed, folder.private)
        with atomic_folder(folder.claim(MAPPER_FOLDER)) as temporary:
            save_mapper(fitted.mapper, temporary)
        folder.write_table("training.csv", fitted.history.reset_index())

        shown = Editing(examples=SHOWN_TILES, blend=False)
        pictures, summary = write_groups(folder, fitted.mapper, predictor, None, tiles, shown)
        flipped = fitted.history["flipped"].tail(settings.steps // 5 + 1).mean()
        headline = (
            f"Trained a mapper for {predictor.label} on {len(learned)} tiles; in its last steps it flipped "
            f"{flipped:.0%} of the calls. Use it with --mapper {folder.path}."
        )
        sections = training_sections(headline, fitted.history, pictures)
        return folder.conclude(f"A mapper for {predictor.label}", headline, sections, summary, [predictor])
