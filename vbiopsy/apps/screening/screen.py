"""`vbiopsy screen`: which markers can be told from histology, in which cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.screening.markers import MARKERS_FILE, Markers
from vbiopsy.apps.screening.options import ScreenOptions
from vbiopsy.apps.screening.patients import read_patients
from vbiopsy.apps.screening.questions import EVERYONE, LEAST_IN_A_CLASS, Question, questions
from vbiopsy.apps.screening.report import screen_headline, screen_sections
from vbiopsy.apps.screening.settings import ScreenSettings
from vbiopsy.apps.screening.trials import Screen
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.targets import typed_targets
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.page import Section
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import failures_among, status_table

SITE = "site"
NO_BLOCKS = "none"
OUTPUTS = ("screen.csv", "predictions.csv", "shuffles.csv", "untested.csv", MARKERS_FILE)


@dataclass(frozen=True, eq=False)
class ScreenResult(Result):
    table: pd.DataFrame
    """One row for each cohort, marker and class, as in screen.csv."""
    shuffles: pd.DataFrame
    sections: tuple[Section, ...]
    """The report's findings and methods."""


@command
def screen(options: ScreenOptions) -> ScreenResult:
    asked, cohort, settings = options.target, options.cohort, options.testing
    stated = None if options.within == NO_BLOCKS else options.within
    columns = [*asked, *filter(None, (options.group, cohort, stated))]
    tables = PatientTables()
    table = tables.read(options.labels, columns, options.group, every_column=not asked)
    cohorts = tables.sites(cohort) if cohort else pd.Series(EVERYONE, table.index.unique())
    blocks = tables.sites(stated) if stated else None
    if options.within is None and tables.has(SITE) and SITE not in map(column_key, [*asked, cohort or ""]):
        stated = SITE
        blocks = tables.sites(SITE).reindex(cohorts.index).fillna("")
    with Results(options, *OUTPUTS) as folder:
        usable = cohorts.index if blocks is None else cohorts.index.intersection(blocks.index)
        patients = read_patients(options, tables, set(usable), asked or list(table.columns))
        markers, left_out = typed_targets(_markers_of(table, cohort, stated), asked, (), list(patients.bags))
        tested, untested = _plan(markers, left_out, cohorts, options.positive, settings)
        plan = Screen(patients.bags, tested, settings, options.seed, blocks)
        screened = plan.run()
        shuffles = pd.DataFrame([plan.control(n + 1) for n in range(settings.shuffles)])

        results = screened.table.sort_values(["p", "auroc"], ascending=[True, False], kind="stable")
        folder.write_table("screen.csv", results)
        keys = [(one.cohort, one.marker, one.positive) for one in tested]
        held_out = pd.concat(screened.held_out, keys=keys, names=["cohort", "marker", "positive"])
        folder.write_table("predictions.csv", held_out.reset_index())
        folder.write_table("untested.csv", untested)
        if len(shuffles):
            folder.write_table("shuffles.csv", shuffles)
        Markers(space=patients.space, cohort_column=cohort, markers=screened.markers).write(folder.claim(MARKERS_FILE))
        sections = screen_sections(plan, results, shuffles, untested, stated)
        remarks = remarks_section(status_table(patients.statuses), [*patients.notes, *patients.joining])
        folder.finish("Biomarker screen", [*sections, remarks], statuses=patients.statuses)
    headline = " ".join([screen_headline(plan, results, shuffles), *patients.notes])
    return ScreenResult(
        folder.path,
        headline,
        failures_among(patients.statuses),
        results.reset_index(drop=True),
        shuffles,
        tuple(sections),
    )


def _markers_of(table: pd.DataFrame, *others: str | None) -> pd.DataFrame:
    keys = {column_key(name) for name in others if name}
    return table[[name for name in table if column_key(name) not in keys]]


def _plan(
    markers: Mapping[str, pd.Series],
    left_out: Mapping[str, str],
    cohorts: pd.Series,
    positive: str | None,
    settings: ScreenSettings,
) -> tuple[list[Question], pd.DataFrame]:
    """The questions that can be tested, and why the others cannot."""
    tested = []
    untested = [("", name, why) for name, why in left_out.items()]
    asked = list(questions(markers, cohorts, positive))
    if positive and markers and not any(one.positive.casefold() == positive.casefold() for one in asked):
        raise InputError(f"no marker has the class {positive!r}; check --positive")
    for one in asked:
        if one.is_testable(settings.folds):
            tested.append(one)
        else:
            untested.append((one.cohort, one.marker, f"{one.answers.sum()} of {len(one.answers)} are {one.positive}"))
    if not tested:
        why = some_of((f"{marker}: {reason}" for _, marker, reason in untested), 3) or "the table has no marker"
        raise InputError(
            f"nothing can be tested ({why}); a marker needs {max(LEAST_IN_A_CLASS, settings.folds)} patients with it "
            "and as many without it, in one cohort"
        )
    return tested, pd.DataFrame(untested, columns=["cohort", "marker", "reason"])
