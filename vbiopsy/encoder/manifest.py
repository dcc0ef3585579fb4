"""What a saved model says about itself, and where its pack is. Nothing here imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import JsonValue

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import own_folder
from vbiopsy.core.places import alias_of, place_of
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.space import FeatureSpace
from vbiopsy.encoder.settings import Scaling
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import find_pack, is_bundled, read_manifest

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

MANIFEST_FILE = "model.json"
PACK_FOLDER = "pack"


class Choices(Settings):
    """What was decided inside a fold."""

    patients: int
    features: int
    input_scaling: Scaling
    target_scaling: Scaling
    ridge_penalty: float
    hidden_layer_used: bool
    second_term_used: bool


class PackReference(Settings):
    name: str
    digest: str
    space: FeatureSpace
    location: str
    """The alias of where the pack was when the model was fitted. Version 1 has the path itself."""

    @classmethod
    def of(cls, folder: Path) -> "PackReference":
        pack = read_manifest(folder)
        location = pack.name if is_bundled(folder) else alias_of(folder)
        return cls(name=pack.name, digest=pack_digest(folder), space=pack.space, location=location)


class ModelManifest(Document):
    FORMAT: ClassVar[str] = "vbiopsy model"
    VERSION: ClassVar[int] = 2

    verdict: str
    """What cross-validation showed."""
    pack: PackReference | None
    extraction: dict[str, JsonValue]
    """The settings that made the radiomics; empty where they came as a table."""
    simulated: bool = False
    """Whether any training patient was simulated."""
    encoder_settings: dict[str, JsonValue]
    choices: Choices
    coverage: float
    weights_digest: str = ""
    score_names: tuple[str, ...]
    failed_scores: tuple[str, ...]
    harmonized_sites: tuple[str, ...]
    feature_names: tuple[str, ...]
    input_names: tuple[str, ...]
    training_fingerprints: tuple[str, ...]
    """Hashes of the training patients' radiomics and histology, so that they never count as an external cohort."""
    mosaic_tiles: int = 1
    scores_as_stored: bool = False
    """Version 1 took the second of a pack's two classes even where that was the low one, and so it still does."""

    @classmethod
    def migrate(cls, fields: dict[str, object], version: int) -> dict[str, object]:
        extraction = fields.get("extraction")
        if isinstance(extraction, dict) and (version == 1 or "radiomics" in extraction):
            # Until the mesh became a setting, the native engine made the closed one.
            radiomics = extraction.get("radiomics", {})
            mesh = "pyradiomics" if radiomics.get("engine") == "pyradiomics" else "closed"
            fields = fields | {"extraction": extraction | {"radiomics": {"mesh": mesh} | radiomics}}
        return fields | {"scores_as_stored": True} if version == 1 else fields

    def scoring(self, pack: "Pack") -> "Pack":
        """The model's pack, giving the scores that the model was validated on."""
        return pack.with_scores(self.score_names, as_stored=self.scores_as_stored)

    def require_tissue(self, tissue: str | None, its_scores: Sequence[str]) -> None:
        if tissue and tuple(its_scores) != tuple(self.score_names):
            raise InputError(
                f"the model was validated on other scores than those of --tissue {tissue} "
                f"({some_of(self.score_names, 3)}); leave the option out, or fit a model with it"
            )

    def require_pack(self, folder: Path | None) -> None:
        given = None if folder is None else PackReference.of(folder)
        if (self.pack and self.pack.digest) != (given and given.digest):
            ours, theirs = (f"the pack {p.name} ({p.digest[:12]})" if p else "no pack" for p in (self.pack, given))
            raise InputError(f"the model was fitted with {ours}, not with {theirs}; give the model's own with --pack")


def find_model(folder: str | Path) -> Path:
    """A model's folder, given itself or the results folder that holds it."""
    return own_folder(folder, "model", MANIFEST_FILE, "run")


def read_model_manifest(folder: str | Path) -> ModelManifest:
    return ModelManifest.read(find_model(folder) / MANIFEST_FILE)


def find_model_pack(folder: str | Path, pack: str | Path | None = None) -> Path:
    """The folder of the model's own pack: `pack` if given, else its copy, its old place, or its name."""
    return find_pack_of(read_model_manifest(folder), find_model(folder), pack)


def find_pack_of(manifest: ModelManifest, folder: Path | None, pack: str | Path | None) -> Path:
    """`folder` is the model's, unless that is held in memory."""
    if manifest.pack is None:
        which = f"the model {folder}" if folder else "the model"
        raise InputError(f"{which} was fitted without a pack and cannot draw tiles; fit it with --pack")
    copies = [folder / PACK_FOLDER] if folder else []
    places = (*copies, Path(place_of(manifest.pack.location)))
    try:
        found = find_pack(pack or next((place for place in places if place.is_dir()), manifest.pack.name))
    except InputError as error:
        if pack:
            raise
        raise InputError(
            f"the model's pack {manifest.pack.name} has moved, or was another user's; give its folder with --pack"
        ) from error
    manifest.require_pack(found)
    return found
