"""`vbiopsy train generator`: slides or tiles become a pack that draws such tiles from their features."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from vbiopsy.apps.generator.data import TrainingData, list_files, open_files
from vbiopsy.apps.generator.fit import fit_generator, progress_section
from vbiopsy.apps.generator.options import TrainGeneratorOptions
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.settings import explain
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.crew import join_crew
from vbiopsy.gan.logbook import Logbook
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, USUAL_TILE_PX, GeneratorTraining, TileGeometry
from vbiopsy.gan.stored import save_generator
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.histology.extractors import load_extractor, published_space, timm_space
from vbiopsy.histology.extractors.extractor import Extractor
from vbiopsy.histology.extractors.networks import TIMM
from vbiopsy.histology.grid import TileSize
from vbiopsy.packs.manifest import CARD_FILE
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.packs.saving import save_pack
from vbiopsy.report.page import Section, Table, Text, render_page
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.results import Result, Results


@dataclass(frozen=True, eq=False)
class TrainedGenerator(Result):
    pack: Path
    """From the stylegan recipe, which has no features to make a pack of, the folder of the generator alone."""
    rank: int = 0
    """Under torchrun, the number of the process that got this result. Process 0 wrote the files."""


@command
def train_generator(options: TrainGeneratorOptions) -> TrainedGenerator:
    histology = options.config.histology
    weights = histology.extractor_weights
    source = None if options.pack is None else load_pack(options.pack, "cpu", weights)
    settings = _settings(options.training, source)
    listing = list_files(options.tiles, options.roi, options.geometry.mpp, histology, options.out)
    folder = Results(options)
    result = folder.path / ("generator" if settings.recipe == "stylegan" else "pack")

    with join_crew(pick_device(options.device)) as (crew, own_device), ExitStack() as entered:
        crew.first(partial(_enter, entered, folder, result))
        network = _choose_extractor(settings, source, options.extractor, options.geometry, weights)
        space = network.space if isinstance(network, Extractor) else network
        data = open_files(listing, TileSize(space.tile_um, space.tile_px), histology, folder, crew)
        logbook = Logbook()
        generator = fit_generator(
            data.sources,
            network,
            settings,
            folder,
            data_identity=data.identity,
            seed=options.seed,
            device=own_device,
            critic_weights=options.critic_weights,
            start=source.generator if source else None,
            crew=crew,
            logbook=logbook,
        )
        done = f"Fine-tuned {source.name}" if source else "Trained"
        summary = f"{done} with the {settings.recipe} recipe on {settings.images:,} tiles from {data.summary}"
        failures = *data.failures, *logbook.unreadable

        def write() -> None:
            # The page is made first: once the result exists, the command cannot be repeated.
            sections = _sections(folder, summary, source, data, failures)
            page = render_page("Generator training", sections, [*logbook.warnings, *listing.notes])
            if settings.recipe == "stylegan":
                with atomic_folder(result) as temporary:
                    save_generator(generator, temporary)
            else:
                card = f"```json\n{settings.model_dump_json(indent=1)}\n```\n\nSeed: {options.seed}"
                _save(result, generator, space, source, weights, f"{summary}.", [*logbook.warnings, card])
            folder.settle(settings)
            folder.write_config()
            folder.write_text("report.html", page)

        crew.first(write)
    use = f"the generator is in {result}" if settings.recipe == "stylegan" else f"use it with --pack {result}"
    return TrainedGenerator(folder.path, f"{summary}; {use}", (*failures, *logbook.warnings), result, crew.rank)


def _settings(training: GeneratorTraining, source: Pack | None) -> GeneratorTraining:
    """By default a pack is fine-tuned as its kind of network was trained: the small one has never mixed styles."""
    given = training.model_dump(exclude_unset=True)
    if source and source.generator.architecture.sketch_steps:
        given = {"recipe": "sketch"} | given
    elif source and not source.generator.architecture.layout_maps:
        given = {"recipe": "paper"} | given
    elif source and given.get("recipe") == "paper":
        given = {"style_mixing": 0} | given
    try:
        return GeneratorTraining.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{explain(error)}; see {TrainGeneratorOptions.where_described()}") from error


def _enter(entered: ExitStack, folder: ResultsFolder, result: Path) -> None:
    """Only the first process of a crew does this, since a folder has one writer."""
    entered.enter_context(folder)
    if result.exists():
        raise InputError(f"{result} exists, and is never overwritten; to train on, move it elsewhere first")


def _choose_extractor(
    settings: GeneratorTraining, source: Pack | None, name: str | None, geometry: TileGeometry, weights: Path | None
) -> Extractor | FeatureSpace:
    """An ordinary StyleGAN2 has no extractor, only a size and stain of tiles."""
    chosen = geometry.model_dump(exclude={"mpp"}, exclude_none=True) | ({"extractor": name} if name else {})
    if settings.recipe == "stylegan" and (source or name or geometry.input_px):
        raise InputError("the stylegan recipe uses no features; leave out --pack, --extractor and --input-px")
    if source:
        own = source.space.model_dump()
        other = [f"{key} is {own[key]}, not {value}" for key, value in chosen.items() if own[key] != value]
        if other:
            raise InputError(f"fine-tuning keeps the pack's feature space, whose {other[0]}; leave that option out")
        return source.extractor
    if name and not name.startswith(TIMM):
        space = published_space(name)
        if geometry.input_px not in (None, space.input_px):
            raise InputError(f"{name} takes {space.input_px} px, not {geometry.input_px}; leave out --input-px")
        return load_extractor(space.model_copy(update=chosen | {"extractor": space.extractor}), weights)
    if geometry.tile_um is None:
        raise InputError("it is not known how much tissue a tile shows; give its side in µm with --tile-um")
    tile_px = geometry.tile_px or USUAL_TILE_PX
    sizes: dict[str, Any] = {"tile_px": tile_px, "input_px": tile_px * 7 // 8} | chosen
    if settings.recipe == "stylegan":
        return FeatureSpace(extractor="none", feature_dim=1, **sizes)
    return load_extractor(timm_space(sizes.pop("extractor", DEFAULT_EXTRACTOR), weights=weights, **sizes), weights)


def _save(
    pack: Path,
    generator: TileGenerator,
    space: FeatureSpace,
    source: Pack | None,
    weights: Path | None,
    summary: str,
    details: list[str],
) -> None:
    """Fine-tuning leaves the feature space as it was, so the scorers carry over, and so do licence and credits."""
    paragraphs = [summary, *_scorer_note(source), *details]
    if source and (source.folder / CARD_FILE).is_file():
        heading = f"# The card of {source.name}\n\nIts credits still apply. Its figures are from before fine-tuning."
        paragraphs += [heading, (source.folder / CARD_FILE).read_text(encoding="utf-8")]
    save_pack(
        pack,
        name=pack.resolve().parent.name,
        space=space,
        generator=generator,
        scorers=source.scorers if source else None,
        description=summary,
        licence=source.manifest.licence if source else "",
        demonstration=bool(source and source.demonstration),
        card="\n\n".join(paragraphs) + "\n",
        extractor_weights=source.extractor_weights if source else weights,
    )


def _scorer_note(source: Pack | None) -> list[str]:
    if not source or not source.score_names:
        return []
    return [
        f"The scorers of {source.name} were copied unchanged. They score real tiles as before, "
        "and have not been trained or tested on this tissue."
    ]


def _sections(
    folder: ResultsFolder, summary: str, source: Pack | None, data: TrainingData, failures: tuple[str, ...]
) -> list[Section]:
    told = Text(" ".join([f"{summary}.", *_scorer_note(source)]))
    files = [Table(data.table, "The tiles that could be drawn from each file.")] if len(data.table) else []
    problems = Table(pd.DataFrame({"problem": failures}), "Files that were not used, or only in part.")
    left_out = [Section("Left out", [problems])] if failures else []
    return [progress_section(folder), Section("Data", [told, *files]), *left_out]
