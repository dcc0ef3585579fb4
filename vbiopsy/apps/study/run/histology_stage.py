"""Each paired patient's training target: the mean feature vector of the tumor's tiles."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import TILES_SAMPLED
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.source import HistologySource
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, weights_stamp
from vbiopsy.runs.status import Status
from vbiopsy.runs.worker_extractor import worker_extractor

MEAN_FILE, SAMPLE_FILE, TILE_FILE, NOTES_FILE = "mean.npy", "sample.npy", "tile.png", "notes.json"
GALLERY_FILE = "gallery.npz"
# An extractor uses every core or the GPU by itself, and the largest take several GB each.
DEFAULT_WORKERS = 2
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


def embed_targets(cohort: Cohort, folder: ResultsFolder, config: Config, pack: Path) -> Targets:
    manifest = read_manifest(pack)
    space = manifest.space
    weights = config.histology.extractor_weights or manifest.local_weights(pack)
    shared = space, config.histology, weights_stamp(space, weights), TILES_SAMPLED, code_digest(*_CODE)
    jobs = []
    for patient in cohort.usable:
        source = patient.histology
        if source:
            entry = Entry.of(folder, "histology", patient.name, source, file_stamps(source.paths), shared)
            jobs.append(_Job(patient.name, source, weights, space, config, entry))
    pending = [job for job in jobs if not job.entry.done]
    failed = {
        job.patient: Status(job.patient, "failed", "histology", outcome.message)
        for job, outcome in run_each(_embed, pending, config, "Histology", default_most=DEFAULT_WORKERS)
        if isinstance(outcome, Failure)
    }
    return Targets({job.patient: job.entry for job in jobs if job.patient not in failed}, failed)


def _embed(job: _Job) -> None:
    from vbiopsy.histology.patient import embed_patient
    from vbiopsy.histology.pictures import encode_picture
    from vbiopsy.histology.tiles import write_tile

    found = embed_patient(
        job.source, job.space, lambda: worker_extractor(job.space, job.config.device, job.weights), job.config.histology
    )
    vectors = found.bag.features
    sampled = np.random.default_rng(0).permutation(len(vectors))[:TILES_SAMPLED]
    with job.entry.writing() as folder:
        np.save(folder / MEAN_FILE, found.mean)
        np.save(folder / SAMPLE_FILE, vectors[sampled])
        (folder / NOTES_FILE).write_text(json.dumps(list(found.notes)), encoding="utf-8")
        np.savez(
            folder / GALLERY_FILE,
            *(np.frombuffer(encode_picture(tile.pixels), np.uint8) for tile in found.gallery),
            vectors=np.array([tile.features for tile in found.gallery]).reshape(-1, vectors.shape[1]),
            synthetic=np.array([tile.synthetic for tile in found.gallery], bool),
        )
        example = found.example_tile
        if example:
            write_tile(folder / TILE_FILE, example.pixels, example.synthetic)
