"""Each paired patient's training target: the mean feature vector of the tumor's tiles."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from vbiopsy.apps.study.analysis.exchange import TILES_SAMPLED
from vbiopsy.core.files import file_digest, file_stems
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.source import HistologySource, is_auto
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.packs.tumor import TumorScore, find_tumor_score
from vbiopsy.report.tumor import ShownChoice
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, mark_incomplete, weights_stamp
from vbiopsy.runs.status import Status
from vbiopsy.runs.tumor_key import tumor_score_key
from vbiopsy.runs.worker_extractor import worker_extractor

if TYPE_CHECKING:
    from vbiopsy.histology.patient import PatientHistology

MEAN_FILE, SAMPLE_FILE, TILE_FILE, NOTES_FILE = "mean.npy", "sample.npy", "tile.png", "notes.json"
GALLERY_FILE, CHOICES_FILE, NO_TUMOR_FILE = "gallery.npz", "choices.json", "no_tumor.txt"
SAMPLED_FILE = "sampled.json"
# An extractor uses every core or the GPU by itself, and the largest take several GB each.
DEFAULT_WORKERS = 2
FEW_TILES, FEW_TILES_BYTES = 500, 50e6
_CHOICES = TypeAdapter(list[ShownChoice])
_CODE = ("apps/study/run/histology_stage.py", "core", "histology", "learn", "runs/worker_extractor.py")


@dataclass(frozen=True)
class Gallery:
    """A few of a patient's tiles, to show beside others' virtual ones. A bag gives none."""

    vectors: np.ndarray
    synthetic: np.ndarray
    pictures: tuple[bytes, ...]
    """WebP."""


@dataclass(frozen=True)
class Targets:
    entries: dict[str, Entry]
    failed: dict[str, Status]
    choices: tuple[ShownChoice, ...] = ()
    """For each slide whose roi is `auto`, also of patients who failed for want of tumor."""
    chooser: str = ""
    """The score that made those choices, in words."""

    def keys(self, patients: Iterable[str]) -> list[tuple[str, ...]]:
        """What a stage depends on when it takes these patients. A second try can change a mean under the same key."""
        entries = ((patient, self.entries[patient]) for patient in patients)
        return [(name, entry.key, file_digest(entry.path / MEAN_FILE), *self.notes(name)) for name, entry in entries]

    def means(self, patients: Sequence[str]) -> pd.DataFrame:
        vectors = [np.load(self.entries[patient].path / MEAN_FILE) for patient in patients]
        return pd.DataFrame(vectors, pd.Index(patients, name="patient"))

    def samples(self, patients: Sequence[str]) -> dict[str, np.ndarray]:
        return {patient: np.load(self.entries[patient].path / SAMPLE_FILE) for patient in patients}

    def example_tiles(self) -> dict[str, Path]:
        paths = {patient: entry.path / TILE_FILE for patient, entry in self.entries.items()}
        return {patient: path for patient, path in paths.items() if path.exists()}

    def gallery(self, patient: str) -> Gallery:
        with np.load(self.entries[patient].path / GALLERY_FILE) as stored:
            pictures = tuple(stored[f"arr_{number}"].tobytes() for number in range(len(stored["vectors"])))
            return Gallery(stored["vectors"], stored["synthetic"], pictures)

    def sampled_slides(self) -> list[tuple[int, int]]:
        """For each slide that was sampled, how many of its tumor's tiles were embedded, and how many there are."""
        stored = (json.loads((entry.path / SAMPLED_FILE).read_bytes()) for entry in self.entries.values())
        return [(embedded, total) for slides in stored for embedded, total in slides]

    def notes(self, patient: str) -> list[str]:
        return json.loads((self.entries[patient].path / NOTES_FILE).read_bytes()) if patient in self.entries else []


@dataclass(frozen=True)
class _Job:
    patient: str
    source: HistologySource
    weights: Path | None
    space: FeatureSpace
    config: Config
    entry: Entry
    tumor_score: TumorScore | None
    stem: str
    out: Path


def embed_targets(cohort: Cohort, folder: ResultsFolder, config: Config, pack: Path) -> Targets:
    manifest = read_manifest(pack)
    space = manifest.space
    weights = config.histology.extractor_weights or manifest.local_weights(pack)
    shared = space, config.histology, weights_stamp(space, weights), TILES_SAMPLED, code_digest(*_CODE)
    sources = {patient.name: patient.histology for patient in cohort.usable if patient.histology}
    has_auto = any(is_auto(source.roi) for source in sources.values())
    tumor_score = find_tumor_score(pack, config.histology) if has_auto else None
    chooser_key = tumor_score_key(tumor_score) if tumor_score else None
    jobs = []
    for name, stem in file_stems(sources).items():
        source = sources[name]
        score = tumor_score if is_auto(source.roi) else None
        auto = (chooser_key, stem) if score else None
        entry = Entry.of(folder, "histology", name, source, file_stamps(source.paths), auto, shared)
        jobs.append(_Job(name, source, weights, space, config, entry, score, stem, folder.path.resolve()))
    pending = [job for job in jobs if not job.entry.is_final]
    is_small = bool(pending) and _are_few_tiles(sources.values())
    outcomes = run_each(_embed, pending, config, "Histology", default_most=DEFAULT_WORKERS, is_small=is_small)
    failed = {
        job.patient: Status(job.patient, "failed", "histology", outcome.message)
        for job, outcome in outcomes
        if isinstance(outcome, Failure)
    }
    choices = []
    for job in jobs:
        if job.tumor_score and job.patient not in failed:
            choices += _publish_choices(job.entry, folder)
            refusal = job.entry.path / NO_TUMOR_FILE
            if refusal.exists():
                failed[job.patient] = Status(job.patient, "failed", "histology", refusal.read_text("utf-8"))
    entries = {job.patient: job.entry for job in jobs if job.patient not in failed}
    return Targets(entries, failed, tuple(choices), str(tumor_score or ""))


def _are_few_tiles(sources: Iterable[HistologySource]) -> bool:
    """A worker would then take longer to start than to embed them. Slides keep theirs, since a decoder can crash."""
    from vbiopsy.histology.inputs import TILE_SUFFIXES  # loads OpenSlide

    listed = (source.path.iterdir() if source.path.is_dir() else [source.path] for source in sources)
    try:
        files = list(islice(chain.from_iterable(listed), FEW_TILES + 1))
        all_tiles = all(file.suffix.lower() in TILE_SUFFIXES and file.is_file() for file in files)
        return len(files) <= FEW_TILES and all_tiles and sum(file.stat().st_size for file in files) < FEW_TILES_BYTES
    except OSError:  # the patient's job reports it
        return False


def _publish_choices(entry: Entry, folder: ResultsFolder) -> list[ShownChoice]:
    choices = _CHOICES.validate_json((entry.path / CHOICES_FILE).read_bytes())
    for choice in choices:
        for name in choice.files:
            folder.copy(name, entry.path / name)
    return choices


def _embed(job: _Job) -> None:
    from vbiopsy.histology.patient import embed_patient
    from vbiopsy.histology.tumor import Choice, NoTumor
    from vbiopsy.inputs.auto_roi import load_finder, write_choice
    from vbiopsy.runs.tile_store import TileStore

    settings = job.config.histology
    extractor = partial(worker_extractor, job.space, job.config.device, job.weights)
    choices = []
    with job.entry.writing() as folder:

        def show(choice: Choice) -> None:
            title = f"{job.patient}: {choice.name}"
            choices.append(write_choice(choice, title, f"{job.stem}/{choice.name}", folder.joinpath))

        finder = load_finder(job.tumor_score, settings, job.config.device, show) if job.tumor_score else None
        try:
            found = embed_patient(job.source, job.space, extractor, settings, finder, TileStore(job.out))
            _write_target(found, folder)
        except NoTumor as error:  # Kept, so that the report shows the slide and a repeat does not embed it again.
            (folder / NO_TUMOR_FILE).write_text(str(error), encoding="utf-8")
        (folder / CHOICES_FILE).write_bytes(_CHOICES.dump_json(choices))


def _write_target(found: "PatientHistology", folder: Path) -> None:
    from vbiopsy.histology.pictures import encode_picture
    from vbiopsy.histology.tiles import write_tile

    vectors = found.bag.features
    sampled = np.random.default_rng(0).permutation(len(vectors))[:TILES_SAMPLED]
    np.save(folder / MEAN_FILE, found.mean)
    np.save(folder / SAMPLE_FILE, vectors[sampled])
    (folder / NOTES_FILE).write_text(json.dumps(list(found.notes)), encoding="utf-8")
    (folder / SAMPLED_FILE).write_text(json.dumps(found.sampled), encoding="utf-8")
    np.savez(
        folder / GALLERY_FILE,
        *(np.frombuffer(encode_picture(tile.pixels), np.uint8) for tile in found.gallery),
        vectors=np.array([tile.features for tile in found.gallery]).reshape(-1, vectors.shape[1]),
        synthetic=np.array([tile.synthetic for tile in found.gallery], bool),
    )
    if not found.is_final:
        mark_incomplete(folder)
    example = found.example_tile
    if example:
        write_tile(folder / TILE_FILE, example.pixels, example.synthetic)
