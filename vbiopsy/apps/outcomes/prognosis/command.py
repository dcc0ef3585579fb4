"""`vbiopsy prognosis`: fit and validate a model, or test a saved one on other patients."""

from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.outcomes.given import own_folder, verdicts_of_scores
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
from vbiopsy.report.page import Section, Text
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
    methods: str


@command
def prognosis(options: PrognosisOptions) -> PrognosisResult:
    saved = load_prognosis(options.model) if options.model else None
    tables = read_tables(options, saved)
    with Results(options, *_ALWAYS_WRITTEN, path=own_folder(options), has_statuses=False) as folder:
        found = _test(saved, tables, options) if saved else _develop(tables, options)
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
        }
        for name, table in (files | {f"figures/{name}.csv": table for name, table in figures.items()}).items():
            if len(table):
                folder.write_table(name, table)
        if not saved:
            found.model.write(folder.claim(MODEL_FILE))

        verdicts = verdicts_of_scores(options.scores)
        failed = set() if verdicts is None else set(verdicts.index[~verdicts])
        page = [
            *sections.validation_sections(validation, found.cautions),
            *([sections.sites_section(found.by_site, validation)] if found.by_site else []),
            sections.model_section(coefficients, found.model, failed),
            sections.patients_section(validation.participants, tables.notes),
            Section("Methods", [Text(found.methods)]),
        ]
        notices = list(dict.fromkeys([*tables.joined.notices, *found.model.notices]))
        folder.finish(words.title(validation.participants), page, [*origin_line(options.scores), *notices])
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
        methods=found.methods,
    )


def _develop(tables: Tables, options: PrognosisOptions) -> _Findings:
    participants = tables.participants
    validator = validator_for(participants, options.prognosis, options.survival.curve_groups, options.seed)
    by_site = None if tables.sites is None else validate_by_site(participants, tables.sites, validator)
    validation = validate_in_folds(participants, validator)
    models = validator.fit(participants.patients)
    model = PrognosticModel.of(models, participants, validator.horizon, validator.groups, tables.joined.notices)
    methods = words.development_methods(validation, validator, by_site=by_site is not None)
    return _Findings(validation, model, by_site, words.cautions(validation), methods)


def _test(model: PrognosticModel, tables: Tables, options: PrognosisOptions) -> _Findings:
    validation = validate_outside(tables.participants, model, options.prognosis.horizon)
    cautions = [*words.cautions(validation), *words.outside_cautions(validation, model)]
    return _Findings(validation, model, None, cautions, words.outside_methods(validation, model))
