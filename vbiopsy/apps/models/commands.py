"""`vbiopsy models`: listing, describing, pulling and importing packs. Only the last two load torch."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vbiopsy.apps.models.options import ImportOptions, ListOptions, PullOptions, ShowOptions
from vbiopsy.core.errors import InputError
from vbiopsy.core.places import home
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import (
    CARD_FILE,
    MANIFEST_FILE,
    Manifest,
    find_pack,
    installed_folder,
    is_bundled,
    named_packs,
    read_manifest,
    read_scores,
)
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.runs.command import command


@dataclass(frozen=True)
class ListedPack:
    name: str
    state: str
    """bundled, installed, not installed, or damaged."""
    extractor: str = ""
    n_scores: int | None = None


@dataclass(frozen=True)
class PackDescription:
    folder: Path
    manifest: Manifest
    digest: str
    scores: dict[str, str]
    """What each score stands for."""
    details: dict[str, str]
    """The same, with its direction and, where known, its tissue and its held-out r."""
    card: Path | None
    notes: tuple[str, ...] = ()
    """What came up in pulling or importing it."""


@command
def list_packs(options: ListOptions) -> tuple[ListedPack, ...]:
    named = named_packs()
    listed = []
    for name, folder in named.items():
        try:
            state = "bundled" if is_bundled(folder) else "installed"
            listed.append(ListedPack(name, state, read_manifest(folder).space.extractor, len(read_scores(folder))))
        except InputError:
            listed.append(ListedPack(name, "damaged"))
    absent = [
        ListedPack(name, "not installed", pack.extractor) for name, pack in PUBLISHED.items() if name not in named
    ]
    return (*listed, *absent)


@command
def describe_pack(options: ShowOptions) -> PackDescription:
    return _described(find_pack(options.pack), [])


@command
def pull_pack(options: PullOptions) -> PackDescription:
    name = options.name
    if name not in PUBLISHED:
        raise InputError(f"there is no published pack named {name!r}; use one of {', '.join(PUBLISHED)}")
    folder = installed_folder(name)
    if (folder / MANIFEST_FILE).exists():
        return _described(folder, [f"{name} was already installed; to pull it anew, first delete {folder}."])

    from vbiopsy.core.device import pick_device
    from vbiopsy.packs.importing import ExtractorChoice
    from vbiopsy.packs.pulling import pull_published

    extractor = ExtractorChoice(PUBLISHED[name].extractor, _existing(options.extractor_weights), check=options.check)
    home().mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(home() / "pull.lock", blocking=False):
            device = pick_device(options.device)
            notes = pull_published(name, options.archive, extractor, with_scorers=options.scorers, device=device)
    except Timeout as error:
        raise InputError(f"another pull is writing to {home()}; wait for it to end") from error
    return _described(folder, notes)


@command
def import_pack(options: ImportOptions) -> PackDescription:
    from vbiopsy.core.device import pick_device
    from vbiopsy.packs.importing import ExtractorChoice, convert_snapshot
    from vbiopsy.scoring.slideflow import PARAMS_FILE, find_models

    models = find_models(options.scorers) if options.scorers else []
    if options.scorers and not models:
        raise InputError(
            f"there is no {PARAMS_FILE} in or below {options.scorers}; give the folder of the Slideflow models"
        )
    weights = _existing(options.extractor_weights)
    choice = ExtractorChoice(options.extractor, weights, options.fit, options.tile_um, options.input_px, options.check)
    folder = options.out.resolve()
    device = pick_device(options.device)
    notes = convert_snapshot(options.snapshot, models, choice, folder, name=folder.name, device=device)
    return _described(folder, notes)


def _existing(weights: Path | None) -> Path | None:
    if weights and not weights.is_file():
        raise InputError(f"the extractor's weights file {weights} does not exist; check the path")
    return weights


def _described(folder: Path, notes: list[str]) -> PackDescription:
    card = folder / CARD_FILE if (folder / CARD_FILE).is_file() else None
    scores = read_scores(folder)
    meanings = {name: score.meaning for name, score in scores.items()}
    details = {name: str(score) for name, score in scores.items()}
    return PackDescription(folder, read_manifest(folder), pack_digest(folder), meanings, details, card, tuple(notes))
