"""A folder, opened for the page. What it lacks turns a part of the page off, and a notice says why."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.explain.methods.patient import VirtualPatient
from vbiopsy.apps.explain.study import FinishedStudy
from vbiopsy.apps.explorer.belongings import directions_of, model_of, pack_of, require_drawn_by
from vbiopsy.apps.explorer.bench import Bench
from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.options import ExploreOptions
from vbiopsy.apps.explorer.patients import PatientBook, PatientRecord, holds_patients
from vbiopsy.apps.explorer.review.reviewer import Reviewer
from vbiopsy.apps.explorer.scores import Scores
from vbiopsy.apps.explorer.similar import CaseFinder
from vbiopsy.apps.explorer.sliders import Sliders
from vbiopsy.apps.search.index.manifest import is_index
from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.fold_encoders import FOLD_ENCODERS
from vbiopsy.encoder.manifest import read_model_manifest
from vbiopsy.histology.tiles import MAX_IMAGE_PIXELS
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.report.packs import SIMULATED_MODEL, pack_warnings
from vbiopsy.runs.config import read_recorded_config
from vbiopsy.runs.latest import LATEST_FILE, LatestRun
from vbiopsy.runs.mask_records import holds_masks

MAX_IMAGE_MB = 50
_OUTDATED = "The review has changed since these results were made; repeat the command to bring them up to date."


@dataclass(frozen=True)
class Overview:
    folder: str
    pack: str
    study_notices: list[str]
    pack_notices: list[str]
    verdict: str
    patients: list[tuple[str, str]]
    """Names with their status."""
    reviews: bool
    draws: bool
    about_tile: str
    about_similar: str
    """Each is empty where that view is off."""
    limit_mb: int = MAX_IMAGE_MB
    limits: str = f"JPEG, PNG, WebP, TIFF or BMP, up to {MAX_IMAGE_MB} MB and {MAX_IMAGE_PIXELS // 10**6} megapixels."


class Explorer:
    """Everything slow is loaded here, so that no slider waits for it. Each of its parts may be None."""

    def __init__(self, options: ExploreOptions) -> None:
        self._folder = folder = _results_in(options.folder.expanduser())
        self._options = options
        self._notices: list[str] = []
        config = options.config
        # If so, these settings take the place of those that the folder records.
        self._config_chooses_pack = bool(config.pack or config.histology.extractor_weights)
        record = inside(folder, LATEST_FILE)
        latest = LatestRun.read(record) if record.exists() else LatestRun()
        self._model = model_of(folder, latest, options.model)
        manifest = read_model_manifest(self._model) if self._model else None
        pack = self._open_pack()
        if pack and manifest:
            pack = manifest.scoring(pack)

        scores = Scores(folder, pack)
        coverage = manifest.coverage if manifest else None
        self.book = PatientBook(folder, latest, scores, coverage) if holds_patients(folder) else None
        self.reviewer = self._open_reviewer()
        self.bench = self._open_bench(pack, scores) if pack else None
        index = options.index or (folder if is_index(folder) else None)
        weights = None if pack else config.histology.extractor_weights  # with a pack, they are the pack's
        self.finder = CaseFinder(index.expanduser(), options.device, weights) if index else None
        about_tile = self._about_tile(pack) if pack and self.bench else ""
        if not (self.book or self.reviewer or about_tile or self.finder):
            raise InputError(
                f"{folder} holds no patients, pack or search index; give the results of `vbiopsy run`, or add --pack "
                f"to redraw tiles of your own. {' '.join(self._notices)}".strip()
            )

        unsaid = latest.model or not latest.notices  # a study's own notices tell of its own model's patients
        simulated = [SIMULATED_MODEL] if manifest and manifest.simulated and unsaid else []
        self.overview = Overview(
            folder=folder.resolve().name,
            pack=pack.name if pack else "",
            study_notices=[*latest.notices, *simulated, *self.book.notices] if self.book else [],
            pack_notices=[*(pack_warnings(pack.manifest) if pack else ()), *self._notices],
            verdict=manifest.verdict if manifest else "",
            patients=[(name, one.status) for name, one in self.book.statuses.items()] if self.book else [],
            reviews=self.reviewer is not None,
            draws=self.bench is not None,
            about_tile=about_tile,
            about_similar=self.finder.about if self.finder else "",
        )

    def patient(self, book: PatientBook, name: str) -> PatientRecord:
        record = book.record(name)
        try:
            if self.reviewer and self.reviewer.records.now().is_ahead_of_results(name):
                record.warnings.insert(0, _OUTDATED)
        except InputError as error:
            record.warnings.append(f"{error}.")
        return record

    def close(self) -> None:
        if self.reviewer:
            self.reviewer.close()

    def _open_reviewer(self) -> Reviewer | None:
        cohort = self._options.cohort.expanduser() if self._options.cohort else None
        if cohort and not cohort.is_file():
            raise InputError(f"{cohort} is not a file; give the cohort table with which the results were made")
        if not (cohort or holds_masks(self._folder)):
            return None
        reviewer = Reviewer(self._folder, cohort, self._options.device)
        if cohort:
            reviewer.records.now()  # what an option asked for must work
        return reviewer

    def _open_pack(self) -> Pack | None:
        options = self._options
        try:
            recorded = inside(self._folder, "config.yaml")
            config = options.config
            if recorded.exists() and not self._config_chooses_pack:
                config = read_recorded_config(recorded)
            source = pack_of(self._folder, self._model, config, options.pack)
            if source is None and options.directions:
                raise InputError("directions need the pack that draws them; add --pack")
            return load_pack(source, options.device, config.histology.extractor_weights) if source else None
        except InputError as error:
            self._without_sliders(error)
            return None

    def _open_bench(self, pack: Pack, scores: Scores) -> Bench | None:
        features = pd.DataFrame()
        try:
            names = list(filter(self.book.has_results, self.book.statuses)) if self.book else []
            if self.book and names:
                features = read_features(inside(self._folder, "features.csv")).values.filter(names, axis=0)
                require_drawn_by(pack, features, self.book)
            _ = pack.generator
        except InputError as error:
            self._without_sliders(error)
            return None
        sliders = Sliders(pack, directions_of(self._folder, pack, self._options.directions), scores.failed)
        return Bench(sliders, scores, features, self._tracer())

    def _without_sliders(self, error: InputError) -> None:
        """What an option asked for must work. The folder's own results are worth seeing without it."""
        options = self._options
        if options.pack or options.model or options.directions or self._config_chooses_pack:
            raise error
        self._notices.append(f"There are no sliders: {error}.")

    def _tracer(self) -> Callable[[str], VirtualPatient]:
        try:
            inside(self._folder, FOLD_ENCODERS)
            if self._options.radiomics is None:
                inside(self._folder, "radiomics.csv")
            if self._model is None:
                raise InputError("the model that made these results is not at hand; give it with --model")
            return FinishedStudy(self._folder, model=self._model, radiomics=self._options.radiomics).patient
        except InputError as error:
            if self._options.radiomics:
                raise
            reason = str(error)

        def refuse(name: str) -> VirtualPatient:
            raise InputError(reason)

        return refuse

    def _about_tile(self, pack: Pack) -> str:
        try:
            _ = pack.extractor
        except InputError as error:
            self._notices.append(f"Tiles are drawn, but cannot be read or scored: {error}.")
            return ""
        return f"A square of it is taken as one tile of {pack.name}, {pack.space.tile_um:g} µm wide."


def _results_in(folder: Path) -> Path:
    """The demo's folder holds its results one level down."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the results of a command, or a search index")
    nested = not (folder / "status.csv").exists() and (folder / "results/status.csv").exists()
    return folder / "results" if nested else folder
