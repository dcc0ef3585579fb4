"""A generator's training in a results folder: its recipe, its checkpoint, and the page that shows how it goes."""

import copy
import hashlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from timm.models import FeatureListNet
from torch import nn

from vbiopsy.apps.generator.report import training_section
from vbiopsy.core.device import half_precision, training_precision
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.architecture import Architecture
from vbiopsy.gan.crew import ALONE, Crew
from vbiopsy.gan.critic import Critic
from vbiopsy.gan.fast_recipe import FastRecipe
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.logbook import HISTORY_FILE, Logbook, latest_sheet
from vbiopsy.gan.paper_recipe import PaperRecipe, StyleGanRecipe
from vbiopsy.gan.recipe import Recipe
from vbiopsy.gan.settings import GeneratorTraining
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.sketching.recipe import SketchRecipe
from vbiopsy.gan.supply import Source
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.gan.training import Training
from vbiopsy.histology.extractors.extractor import Extractor
from vbiopsy.histology.extractors.networks import load_network
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import read_tile
from vbiopsy.learn.seeding import seeded
from vbiopsy.report.page import Section, render_page
from vbiopsy.runs.folder import ResultsFolder

CRITIC_BACKBONE = "timm:resnet18.a1_in1k"
PROGRESS = "progress"
PROGRESS_PAGE = "index.html"


def fit_generator(
    sources: Sequence[Source],
    extractor: Extractor | FeatureSpace,
    settings: GeneratorTraining,
    folder: ResultsFolder,
    *,
    data_identity: object,
    seed: int,
    device: torch.device,
    critic_weights: Path | None = None,
    start: TileGenerator | None = None,
    crew: Crew = ALONE,
    logbook: Logbook | None = None,
) -> TileGenerator:
    """Train in `folder`, going on from its checkpoint. `data_identity` is JSON that changes when the tiles do.

    The stylegan recipe needs no extractor, only a space for the tiles' size and stain. `start` is a generator to
    fine-tune, and is left as it is. Of a crew, only the first has to have entered `folder`. `logbook` is filled in.
    """
    space = extractor if isinstance(extractor, FeatureSpace) else extractor.space
    precision = training_precision(device, settings.half_precision)
    if settings.half_precision and precision == torch.float32:
        precision = half_precision(device)  # Unlike the other trainings, this one scales its loss, so float16 will do.
    network = None
    if settings.recipe != "stylegan" and not isinstance(extractor, FeatureSpace):
        network = copy_for_training(extractor, precision, device)
    if start and settings.sizes:
        raise InputError(f"fine-tuning keeps the pack's networks; leave out {', '.join(settings.sizes)}")
    identity = json.dumps([data_identity, space.model_dump(), settings.fixed, seed, start and _digest(start)])
    with seeded(seed):
        trainable = start and copy.deepcopy(start).requires_grad_().train()
        recipe = _recipe(settings, space, network, precision, critic_weights, trainable)
    training = Training(
        recipe,
        network,
        sources,
        settings,
        seed,
        device,
        crew,
        normalize=partial(normalize_stain, method=space.stain),
        fine_tuning=start is not None,
        logbook=logbook or Logbook(),
        show=partial(_write_page, folder, settings),
    )
    return training.run(
        folder.private / "checkpoint.safetensors",
        crew.first(partial(folder.claim, PROGRESS)),
        hashlib.sha256(identity.encode()).hexdigest(),
    )


def progress_section(folder: ResultsFolder) -> Section:
    progress = folder.path / PROGRESS
    return training_section(pd.read_csv(progress / HISTORY_FILE), read_tile(latest_sheet(progress)))


def copy_for_training(extractor: Extractor, precision: torch.dtype, device: torch.device) -> Extractor:
    """The same network, but quicker to differentiate. In bfloat16 it works only under autocast."""
    extractor = copy.deepcopy(extractor)
    for layer in extractor.modules():
        if device.type == "cpu" and hasattr(layer, "fused_attn"):  # Its backward pass is slow there.
            layer.fused_attn = False  # type: ignore[assignment]
        if precision == torch.bfloat16 and type(layer) in (nn.Linear, nn.Conv2d):
            layer.to(precision)  # Autocast would convert frozen weights again at every call.
    return extractor


def _write_page(folder: ResultsFolder, settings: GeneratorTraining, logbook: Logbook) -> None:
    title = f"Generator training: {logbook.rows[-1]['images']:,} of {settings.steps * settings.batch:,} tiles"
    page = render_page(title, [progress_section(folder)], [*logbook.warnings, *logbook.unreadable[:3]])
    with atomic_file(folder.path / PROGRESS / PROGRESS_PAGE) as temporary:
        temporary.write_text(page, encoding="utf-8")
    folder.record_growth(PROGRESS)


def _recipe(
    settings: GeneratorTraining,
    space: FeatureSpace,
    extractor: Extractor | None,
    precision: torch.dtype,
    critic_weights: Path | None,
    start: TileGenerator | None,
) -> Recipe:
    if settings.recipe == "sketch" and extractor and (start is None or isinstance(start, SketchingGenerator)):
        critic = load_critic(space, critic_weights, "sketch")
        return SketchRecipe(space, extractor, critic, precision, settings.steps, start, **settings.sizes)
    if settings.recipe == "sketch" or not (start is None or isinstance(start, Generator)):
        raise InputError(f"the {settings.recipe} recipe cannot train this pack's kind of generator; leave out --recipe")
    if settings.recipe == "stylegan":
        noise_dim = settings.style_dim or Architecture.model_fields["style_dim"].default
        generator = start or Generator(noise_dim, space.tile_px, **settings.sizes)
        generator.precision = precision
        return StyleGanRecipe(generator, settings)
    assert extractor is not None, "only the stylegan recipe needs no extractor"
    if settings.recipe == "paper":
        generator = start or Generator(space.feature_dim, space.tile_px, **settings.sizes)
        generator.precision = precision
        return PaperRecipe(generator, extractor, settings)
    return FastRecipe(space, extractor, load_critic(space, critic_weights, "fast"), precision, start, **settings.sizes)


def load_critic(space: FeatureSpace, weights: Path | None, recipe: str) -> Critic:
    try:
        backbone = FeatureListNet(load_network(CRITIC_BACKBONE, space.window_px, weights).module, (1, 2, 3))
    except InputError as error:
        remedy = f"the {recipe} recipe needs {CRITIC_BACKBONE}: give --critic-weights FILE"
        raise InputError(error.cause, remedy) from error
    return Critic(backbone, backbone.feature_info.channels(), space.feature_dim)


def _digest(generator: TileGenerator) -> str:
    digest = hashlib.sha256()
    for tensor in generator.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
