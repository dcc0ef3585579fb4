"""A snapshot.pkl and Slideflow models, as a pack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.snapshot import Snapshot, read_snapshot
from vbiopsy.histology.bags.foreign import slideflow_space
from vbiopsy.histology.extractors import PUBLISHED, load_extractor, published_space
from vbiopsy.packs.manifest import Fit, RoundTrip
from vbiopsy.packs.published import CROPPED_BY_AUTHORS
from vbiopsy.packs.round_trip import measure_round_trip
from vbiopsy.packs.saving import require_vacant, save_pack
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.slideflow import SlideflowModel, read_model

_TIMM_INPUT_PX = 224
_PUBLISHED_TILE_UM = 400
_CLEARLY_LOWER = 0.9


@dataclass(frozen=True)
class ExtractorChoice:
    """What a snapshot does not record. Where a field is None, the published models' value is taken."""

    name: str
    weights: Path | None = None
    fit: Fit | None = None
    tile_um: float | None = None
    input_px: int | None = None
    check: bool = True
    """Load the extractor, downloading it if need be, for the round trip and to record its digest."""


def convert_snapshot(
    snapshot_file: Path,
    scorer_folders: Sequence[Path],
    extractor: ExtractorChoice,
    folder: Path,
    *,
    name: str,
    device: torch.device,
    licence: str = "",
    paired_by_authors: bool = False,
) -> list[str]:
    """Write the pack, and return what its user should know.

    Scorers that record another feature space are refused, unless it was their authors who paired them with this one.
    """
    require_vacant(folder)
    snapshot = read_snapshot(snapshot_file)
    models, notes = _read_models(scorer_folders, snapshot.generator.feature_dim, skip_unreadable=paired_by_authors)
    space, scorers = _space(snapshot, extractor), Scorers(model.stack.read_forwards() for model in models)
    if too_small := space.tile_px < space.input_px:
        notes.append(
            f"The generator draws {space.tile_px} px and the extractor takes {space.input_px}, so tiles are enlarged, "
            "and the pack is marked as one for demonstration."
        )
    elif not extractor.fit and (known := _known_fit(models, space, paired_by_authors)):
        extractor, space = replace(extractor, fit=known), space.model_copy(update={"fit": known})
    if snapshot.crop and not extractor.tile_um:
        notes.append(f"Training tiles were cropped to {snapshot.crop} px; check that this is {space.tile_um:g} µm.")

    space, round_trip, finding = _checked(space, snapshot, extractor, device)
    notes.append(finding)
    if mismatch := _mismatch(models, space):
        if not (too_small or paired_by_authors):
            raise InputError(f"{mismatch}; check --extractor, --fit and --tile-um, or leave those scorers out")
        notes.append(f"Caution: {mismatch}.")
    if space.extractor in PUBLISHED:
        licence += f" Extractor {space.extractor}: {PUBLISHED[space.extractor].licence}."
    save_pack(
        folder,
        name=name,
        space=space,
        generator=snapshot.generator.cpu(),
        scorers=scorers,
        description=" ".join([f"Imported from {snapshot_file.name}.", *(note for note in notes if note != finding)]),
        licence=licence.strip(),
        demonstration=too_small,
        extractor_weights=extractor.weights,
        round_trip=round_trip,
    )
    return notes


def _read_models(
    folders: Sequence[Path], feature_dim: int, *, skip_unreadable: bool
) -> tuple[list[SlideflowModel], list[str]]:
    """The authors' archive may hold models that they never load, and its user cannot remove them."""
    models, skipped = [], {}
    for folder in track(folders, "Reading scorers"):
        try:
            model = read_model(folder)
            if skip_unreadable and model.stack.feature_dim != feature_dim:
                raise InputError(f"it takes {model.stack.feature_dim} features, not {feature_dim}")
            models.append(model)
        except InputError as error:
            if not skip_unreadable:
                raise
            skipped[folder.name] = error.cause.replace(str(folder), "it")
    reasons = some_of(f"{name} ({reason})" for name, reason in skipped.items())
    if skipped and not models:
        raise InputError(f"no scorer can be read: {reasons}; download the archive again, or add --no-scorers")
    return models, [f"{len(skipped)} of {len(folders)} scorers were left out: {reasons}."] if skipped else []


def _known_fit(models: Sequence[SlideflowModel], space: FeatureSpace, paired_by_authors: bool) -> Fit | None:
    """The authors' choice, or the one that all the scorers record. No round trip overrules these."""
    if paired_by_authors and space.extractor in CROPPED_BY_AUTHORS:
        return "crop"
    recorded = {_recorded(model).get("fit") for model in models}
    return "crop" if recorded == {"crop"} else "resize" if recorded == {"resize"} else None


def _better_fit(round_trip: RoundTrip, assumed: Fit) -> Fit:
    """The other fit only if it passes and is clearly better: a lucky one would put slides in another feature space."""
    if round_trip.crop is None:
        return "resize"
    errors: dict[Fit, float] = {"crop": round_trip.crop, "resize": round_trip.resize}
    other: Fit = "resize" if assumed == "crop" else "crop"
    return other if round_trip.passes(other) and errors[other] < _CLEARLY_LOWER * errors[assumed] else assumed


def _space(snapshot: Snapshot, extractor: ExtractorChoice) -> FeatureSpace:
    feature_dim, tile_px = snapshot.generator.feature_dim, snapshot.generator.resolution
    name, input_px = extractor.name, extractor.input_px or min(_TIMM_INPUT_PX, tile_px)
    if not name.startswith("timm:"):
        published = published_space(name)
        name, input_px = published.extractor, extractor.input_px or published.input_px
        if published.feature_dim != feature_dim:
            fitting = [other for other, known in PUBLISHED.items() if known.feature_dim == feature_dim]
            raise InputError(
                f"the generator takes {feature_dim} features, but {name} gives {published.feature_dim}; "
                f"name the extractor that it was trained with ({some_of([*fitting, 'timm:<model>'])})"
            )
    stain = (snapshot.normalizer or "none").split("_")[0]
    if stain not in ("none", "reinhard", "macenko"):
        raise InputError(f"the generator was trained on {stain}-normalized tiles; vbiopsy has reinhard and macenko")
    if extractor.fit == "crop" and input_px > tile_px:
        raise InputError(f"{input_px} px cannot be cropped from the generator's {tile_px} px; use --fit resize")
    return FeatureSpace(
        extractor=name,
        feature_dim=feature_dim,
        tile_um=extractor.tile_um or _PUBLISHED_TILE_UM,
        tile_px=tile_px,
        input_px=input_px,
        fit=extractor.fit or ("resize" if input_px > tile_px else "crop"),
        stain=stain,
    )


def _checked(
    space: FeatureSpace, snapshot: Snapshot, choice: ExtractorChoice, device: torch.device
) -> tuple[FeatureSpace, RoundTrip | None, str]:
    unchecked = f"The round trip was not run, so the fit `{space.fit}` is assumed"
    if not choice.check:
        return space, None, f"{unchecked}."
    try:
        extractor = load_extractor(space, choice.weights)
    except InputError as error:
        if choice.weights or space.extractor not in PUBLISHED:
            raise
        return space, None, f"{unchecked}: {error}."
    round_trip = measure_round_trip(snapshot.generator.to(device), extractor.to(device))
    fit = choice.fit or _better_fit(round_trip, space.fit)
    finding = f"The round trip {round_trip.describe(fit)}. The pack uses `{fit}`."
    if round_trip.fails(fit):
        finding += " Check that the generator was trained with this extractor and these weights."
    return extractor.space.model_copy(update={"fit": fit}), round_trip, finding


def _recorded(model: SlideflowModel) -> dict[str, object]:
    try:
        return slideflow_space(model.bags_config)
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"bags_extractor in {model.folder} is not as Slideflow writes it; check the file") from error


def _mismatch(models: Sequence[SlideflowModel], space: FeatureSpace) -> str:
    ours, differing = space.model_dump(), {}
    if space.extractor not in PUBLISHED:
        del ours["extractor"]  # Slideflow has names of its own for other models
    for model in models:
        recorded = _recorded(model).items()
        if found := [f"{key} is {value}, not {ours[key]}" for key, value in recorded if ours.get(key, value) != value]:
            differing[model.folder.name] = "; ".join(found)
    if not differing:
        return ""
    return f"{some_of(differing, 3)} record another feature space than the pack's ({next(iter(differing.values()))})"
