"""`vbiopsy prognosis`: fit and validate a model, or test a saved one on other patients."""

from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.outcomes.given import failed_scores, own_folder
from vbiopsy.apps.outcomes.options import PrognosisOptions
from vbiopsy.apps.outcomes.origin import origin_line
from vbiopsy.apps.outcomes.prognosis import sections, words
from vbiopsy.apps.outcomes.prognosis.reading import Tables, read_tables
from vbiopsy.apps.outcomes.prognosis.saved import MODEL_FILE, PrognosticModel, load_prognosis
from vbiopsy.apps.outcomes.prognosis.validation import (
    SiteValidation,
    Validation,
    validate_by_site,
    validate_in_folds,
    validate_outside,
    validator_for,
)
from vbiopsy.apps.outcomes.report.cohort import Analyzed, cohort_tables, outcome_paper
from vbiopsy.apps.outcomes.report.words import with_shared_methods
from vbiopsy.report.manuscript.characteristics import read_described
from vbiopsy.report.manuscript.checklist import Item, Statement, prose, said
from vbiopsy.report.manuscript.files import PAPER_OUTPUTS
from vbiopsy.report.manuscript.paper import Paper
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results

_ALWAYS_WRITTEN = ("predictions.csv", "performance.csv", "coefficients.csv")


@dataclass(frozen=True, eq=False)
class PrognosisResult(Result):
    """It has no failures: patients who are left out are findings, and too few events are an error."""

    performance: pd.DataFrame
    predictions: pd.DataFrame
    performance_by_site: pd.DataFrame
    """Empty without `site`."""
    figures: dict[str, pd.DataFrame]
    """The numbers of each figure, by its name."""
    model: PrognosticModel
    left_out: pd.DataFrame
    methods: str


@dataclass(frozen=True)
class _Findings:
    validation: Validation
    model: PrognosticModel
    by_site: SiteValidation | None
    cautions: list[str]
    methods: list[Statement]


@command
def prognosis(options: PrognosisOptions) -> PrognosisResult:
    saved = load_prognosis(options.model) if options.model else None
    tables = read_tables(options, saved)
    failed = failed_scores(options.scores)
    wording = Wording.of(options.manuscript, tables.joined.facts, tables.joined.scores.columns, failed)
    read_described(tables.joined.facts, wording, options.survival)  # refuses before the long work
    with Results(options, *_ALWAYS_WRITTEN, *PAPER_OUTPUTS, path=own_folder(options), has_statuses=False) as folder:
        found = _test(saved, tables, options) if saved else _develop(tables, options, wording)
        validation = found.validation
        left_out = validation.participants.left_out
        by_site = found.by_site.performance if found.by_site else pd.DataFrame()
        coefficients = found.model.models.coefficients()
        figures = validation.figures | ({"sites": sections.site_figure(by_site, validation)} if len(by_site) else {})
        files = {
            "predictions.csv": validation.first_repeat,
            "performance.csv": validation.performance,
            "coefficients.csv": coefficients,
            "predictions_all_repeats.csv": pd.DataFrame() if saved else validation.predictions,
            "performance_by_site.csv": by_site,
            "outcomes_left_out.csv": left_out,
            sections.RISK_GROUPS_FILE: figures["risk_groups"],
        }
        analyzed = sections.analyzed_in(validation.participants, wording, fits_clinical=not saved)
        methods = with_shared_methods(found.methods, analyzed.outcome, options.survival)
        paper = _paper(found, analyzed, methods, tables, options, wording)
        folder.write_tables(files | cohort_tables([analyzed]) | paper.tables)
        if not saved:
            found.model.write(folder.claim(MODEL_FILE))

        page = [
            *sections.validation_sections(validation, found.cautions, analyzed.follow_up_sentence),
            *([sections.sites_section(found.by_site, validation)] if found.by_site else []),
            sections.model_section(coefficients, found.model, analyzed, wording),
            paper.cohort_section(*sections.patient_blocks(validation.participants, tables.notes)),
            paper.methods_section(),
        ]
        notices = list(dict.fromkeys([*tables.joined.notices, *found.model.notices]))
        folder.finish(analyzed.title, page, [*origin_line(options.scores), *notices])
    of_sites = [words.sites_finding(found.by_site, validation)] if found.by_site else []
    lines = [words.verdict(validation), words.finding(validation), *of_sites, *found.cautions, *notices, *tables.notes]
    return PrognosisResult(
        folder.path,
        "\n".join(lines),
        failures=(),
        performance=validation.performance,
        predictions=validation.first_repeat,
        performance_by_site=by_site,
        figures=figures,
        model=found.model,
        left_out=left_out,
        methods=prose(methods),
    )


def _paper(
    found: _Findings,
    analyzed: Analyzed,
    methods: list[Statement],
    tables: Tables,
    options: PrognosisOptions,
    wording: Wording,
) -> Paper:
    answers = words.answers(found.validation)
    answers.append(said("coefficients.csv gives every term of the models.", Item.INTERPRETABILITY))
    if not options.model:
        answers.append(said(f"{MODEL_FILE} is the final model.", Item.SHARING_THE_MODEL))
    # A saved model brings its covariates, which the table of patients should have all the same.
    covariates = tuple(found.validation.participants.patients.covariates.columns)
    settings = options.survival.model_copy(update={"covariates": covariates})
    return outcome_paper([analyzed], tables.joined.facts, wording, settings, [methods], answers)


def _develop(tables: Tables, options: PrognosisOptions, wording: Wording) -> _Findings:
    participants = tables.participants
    validator = validator_for(participants, options.prognosis, options.survival.curve_groups, options.seed)
    by_site = None if tables.sites is None else validate_by_site(participants, tables.sites, validator)
    validation = validate_in_folds(participants, validator)
    models = validator.fit(participants.patients)
    model = PrognosticModel.of(models, participants, validator.horizon, validator.groups, tables.joined.notices)
    methods = words.development_methods(validation, validator, wording, by_site=by_site is not None)
    return _Findings(validation, model, by_site, words.cautions(validation), methods)


def _test(model: PrognosticModel, tables: Tables, options: PrognosisOptions) -> _Findings:
    validation = validate_outside(tables.participants, model, options.prognosis.horizon)
    cautions = [*words.cautions(validation), *words.outside_cautions(validation, model)]
    return _Findings(validation, model, None, cautions, words.outside_methods(validation, model))
