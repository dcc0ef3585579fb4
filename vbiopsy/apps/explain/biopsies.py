"""`vbiopsy explain patient` and `radiomic`: from a virtual biopsy back to the MRI."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.attribution import GROUPINGS, Attribution, attribute, path_from_typical
from vbiopsy.apps.explain.methods.patient import VirtualPatient
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.strips import Sheet, draw_strip
from vbiopsy.apps.explain.models import (
    MOST_UNASKED_SCORES,
    predictor_of,
    shown_predictors,
)
from vbiopsy.apps.explain.options import PatientOptions, RadiomicOptions, ReadsStudy
from vbiopsy.apps.explain.report.biopsies import attribution_headline, attribution_sections, radiomic_sections
from vbiopsy.apps.explain.results import Explaining, Explanation, ends_of_strips
from vbiopsy.apps.explain.study import FinishedStudy
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.encoder.model import load_model
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.command import command
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.status import Status

ALONE, FOLLOWED = "alone", "with the features that follow it"


class _Opened:
    """A finished study, with its pack and the patients who were asked for."""

    def __init__(self, options: ReadsStudy) -> None:
        self.study = FinishedStudy(options.results, model=options.study_model, radiomics=options.radiomics)
        config = resolve_config(options.config, pack=self.study.pack_folder(options.pack))
        self.patients: list[VirtualPatient] = []
        self.statuses: list[Status] = []
        for name in options.patient:
            try:
                self.patients.append(self.study.patient(name))
                self.statuses.append(Status(name))
            except InputError as error:
                self.statuses.append(Status(name, "failed", "encoder", str(error)))
        if not self.patients:
            raise InputError(str(self.statuses[0]) if self.statuses else "no patient is named; give one with --patient")
        settled, pack = with_pack(options.with_config(config))
        self.config = settled.config
        self.pack = self.study.manifest.scoring(pack)

    @property
    def usual_scores(self) -> list[str]:
        """Those that passed cross-validation come first."""
        return sorted(self.pack.score_names, key=lambda name: name in self.study.manifest.failed_scores)

    def notices(self, scores: Sequence[str]) -> list[str]:
        notices = ["The model was trained on simulated patients."] if self.study.manifest.simulated else []
        failed = [name for name in scores if name in self.study.manifest.failed_scores]
        if failed:
            notices.append(f"{some_of(failed)} failed cross-validation: what is explained here may be noise.")
        flagged = [patient.name for patient in self.patients if patient.name in self.study.out_of_range]
        if flagged:
            notices.append(f"Far outside the training cohort, and so an extrapolation: {some_of(flagged)}.")
        return notices


@command
def explain_patient(options: PatientOptions) -> Explanation:
    opened = _Opened(options)
    options = options.with_config(opened.config)
    if options.score is None and options.classifier is None and options.model is None and opened.usual_scores:
        options = options.model_copy(update={"score": opened.usual_scores[0]})
    predictor = predictor_of(options, opened.pack)
    shares = np.linspace(0, 1, options.steps)

    def sheet(one: VirtualPatient) -> Sheet:
        changed = one.features_at(path_from_typical(one, len(shares)))
        title = f"From a typical patient to {one.name}"
        strip = draw_strip(title, opened.pack, one.features, changed, shares, [predictor], "{:.0%}")
        return Sheet.of(one.name, [strip], [predictor])

    with Explaining(options, opened.pack, "attributions.csv", "groups.csv") as folder:
        mosaic = load_model(opened.study.model_folder).mosaic
        found = {one.name: attribute(one, predictor, mosaic) for one in track(opened.patients, "Attributing")}
        pictures = folder.draw(map(sheet, opened.patients))
        folder.write_table("attributions.csv", _stacked({name: one.features for name, one in found.items()}, "patient"))
        folder.write_table("groups.csv", _stacked({name: _groups(one) for name, one in found.items()}, "patient"))
        summary = pd.DataFrame(
            [
                (one.name, one.model.fold, predictor.name, own.score, own.reference, own.correction)
                for one, own in zip(opened.patients, found.values(), strict=True)
            ],
            columns=["patient", "fold", "score", "value", "reference", "correction"],
        )
        headline = attribution_headline(predictor.label, found)
        sections = attribution_sections(predictor.label, found, summary, pictures)
        folder.statuses = opened.statuses
        folder.notices = opened.notices([predictor.name] if options.score else [])
        return folder.conclude(f"What drove {predictor.label}", headline, sections, summary, [predictor])


@command
def explain_radiomic(options: RadiomicOptions) -> Explanation:
    opened = _Opened(options)
    options = options.with_config(opened.config)
    if not options.score and options.classifier is None and options.model is None:
        options = options.model_copy(update={"score": tuple(opened.usual_scores[:MOST_UNASKED_SCORES])})
    scorers = shown_predictors(options, opened.pack)
    varied = [
        (one, one.model.names[one.model.column(name)])
        for one in opened.patients
        for name in options.feature or one.model.by_influence[: options.examples]
    ]
    with Explaining(options, opened.pack) as folder:
        pictures = folder.draw(_varied(varied, opened.pack, scorers, options.steps))
        about = [(f"{one.name}_{name}", one.name, one.model.fold, name, one.value(name)) for one, name in varied]
        ends = ends_of_strips(folder.steps).rename(columns={"strip": "varied", "first": "low", "last": "high"})
        ends["varied"] = np.where(ends["varied"].astype(str).str.endswith(FOLLOWED), FOLLOWED, ALONE)
        summary = pd.DataFrame(about, columns=["sheet", "patient", "fold", "feature", "own_value"]).drop_duplicates()
        summary = summary.merge(ends, "left").drop(columns=["sheet", "middle"])
        headline = f"Varied {some_of(dict.fromkeys(name for _, name in varied), 3)}."
        folder.statuses = opened.statuses
        folder.notices = opened.notices([scorer.name for scorer in scorers[: len(options.score)]])
        sections = radiomic_sections(summary, pictures)
        return folder.conclude("The tile as a radiomic feature varies", headline, sections, summary, scorers)


def _varied(
    varied: Sequence[tuple[VirtualPatient, str]], pack: Pack, scorers: Sequence[Predictor], steps: int
) -> Iterator[Sheet]:
    for patient, feature in track(varied, "Drawing"):
        values = patient.model.usual_values(feature, steps)
        strips = []
        for title in [FOLLOWED, ALONE] if patient.model.knows_correlations else [ALONE]:
            changed = np.array([patient.features_with({feature: value}, follow=title == FOLLOWED) for value in values])
            strips.append(draw_strip(f"{feature}, {title}", pack, patient.features, changed, values, scorers, "{:.4g}"))
        yield Sheet.of(f"{patient.name}_{feature}", strips, scorers)


def _groups(attribution: Attribution) -> pd.DataFrame:
    return _stacked({grouping: attribution.by(grouping) for grouping in GROUPINGS}, "by")


def _stacked(tables: dict[str, pd.DataFrame], column: str) -> pd.DataFrame:
    return pd.concat(tables, names=[column, None]).reset_index(column).reset_index(drop=True)
