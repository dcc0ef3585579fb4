"""`vbiopsy models`: listing, describing, pulling and importing packs. Only the last two load torch."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vbiopsy.core.errors import InputError
from vbiopsy.core.places import home
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import (
    CARD_FILE,
    MANIFEST_FILE,
    Fit,
    Manifest,
    find_pack,
    installed_folder,
    is_bundled,
    named_packs,
    read_manifest,
    read_scores,
)
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.runs.config import ConfigSource, resolve_config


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


def list_packs() -> tuple[ListedPack, ...]:
    named, listed = named_packs(), []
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


def describe_pack(pack: Path | str | None = None) -> PackDescription:
    return _described(find_pack(pack), [])


def pull_pack(
    name: str,
    *,
    archive: Path | str | None = None,
    scorers: bool = True,
    extractor_weights: Path | str | None = None,
    check: bool = True,
    config: ConfigSource = None,
    device: str | None = None,
) -> PackDescription:
    """Download and convert a published pack, once. `archive` is its archive or folder, where the user has that."""
    if name not in PUBLISHED:
        raise InputError(f"there is no published pack named {name!r}; use one of {', '.join(PUBLISHED)}")
    config = resolve_config(config, device=device, histology={"extractor_weights": extractor_weights})
    folder = installed_folder(name)
    if (folder / MANIFEST_FILE).exists():
        return _described(folder, [f"{name} was already installed; to pull it anew, first delete {folder}."])

    from vbiopsy.core.device import pick_device
    from vbiopsy.packs.importing import ExtractorChoice
    from vbiopsy.packs.pulling import pull_published

    extractor = ExtractorChoice(PUBLISHED[name].extractor, _existing(config.histology.extractor_weights), check=check)
    home().mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(home() / "pull.lock", blocking=False):
            source = Path(archive) if archive else None
            notes = pull_published(name, source, extractor, with_scorers=scorers, device=pick_device(config.device))
    except Timeout as error:
        raise InputError(f"another pull is writing to {home()}; wait for it to end") from error
    return _described(folder, notes)


def import_pack(
    snapshot: Path | str,
    *,
    extractor: str,
    out: Path | str,
    scorers: Path | str | None = None,
    extractor_weights: Path | str | None = None,
    fit: Fit | None = None,
    tile_um: float | None = None,
    input_px: int | None = None,
    check: bool = True,
    config: ConfigSource = None,
    device: str | None = None,
) -> PackDescription:
    """Convert a snapshot.pkl, and every Slideflow model under the folder `scorers`, into a new pack."""
    from vbiopsy.core.device import pick_device
    from vbiopsy.packs.importing import ExtractorChoice, convert_snapshot
    from vbiopsy.scoring.slideflow import PARAMS_FILE, find_models

    config = resolve_config(config, device=device, histology={"extractor_weights": extractor_weights})
    if fit not in (None, "crop", "resize"):
        raise InputError(f"fit is {fit!r}; use crop or resize")
    if not all(size is None or 0 < size < 1e6 for size in (tile_um, input_px)):
        raise InputError(f"tile_um and input_px must be sizes above 0, got {tile_um} and {input_px}; correct them")
    models = find_models(Path(scorers)) if scorers else []
    if scorers and not models:
        raise InputError(f"there is no {PARAMS_FILE} in or below {scorers}; give the folder of the Slideflow models")
    choice = ExtractorChoice(extractor, _existing(config.histology.extractor_weights), fit, tile_um, input_px, check)
    folder = Path(out).resolve()
    notes = convert_snapshot(
        Path(snapshot), models, choice, folder, name=folder.name, device=pick_device(config.device)
    )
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
