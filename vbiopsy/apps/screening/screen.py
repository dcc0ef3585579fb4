"""`vbiopsy screen`: which markers can be told from histology, in which cohorts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.screening.markers import MARKERS_FILE, Markers
from vbiopsy.apps.screening.patients import read_patients
from vbiopsy.apps.screening.questions import EVERYONE, LEAST_IN_A_CLASS, Question, questions
from vbiopsy.apps.screening.report import screen_headline, screen_sections
from vbiopsy.apps.screening.settings import ScreenSettings
from vbiopsy.apps.screening.trials import Screen
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import checked_options
from vbiopsy.core.tables import column_key
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.targets import typed_targets
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.page import Section, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.status import status_table, write_status

SITE = "site"
NO_BLOCKS = "none"
OUTPUTS = ("screen.csv", "predictions.csv", "shuffles.csv", "untested.csv", "status.csv", "config.yaml", MARKERS_FILE)


@dataclass(frozen=True)
class ScreenResult:
    folder: Path
    table: pd.DataFrame
    """One row for each cohort, marker and class, as in screen.csv."""
    shuffles: pd.DataFrame
    sections: tuple[Section, ...]
    """The report's findings and methods."""
    headline: str
    failures: tuple[str, ...]


@command
def screen(
    features: Path | str,
    *,
    labels: Path | str,
    out: Path | str,
    target: str | Sequence[str] = (),
    group: str | None = None,
    positive: str | None = None,
    cohort: str | None = None,
    within: str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    **options: object,
) -> ScreenResult:
    """`features` is a folder of bags or a table of slides or tiles. With no `target`, every column is a marker.

    `cohort` names a column whose values are screened apart, and `within` one, such as the hospital, that must not
    explain a finding: by default `site`, if there is one, and with "none" nothing.
    `options` are the fields of `ScreenSettings`.
    """
    config, settings = resolve_config(config, seed=seed), checked_options(ScreenSettings, "screen", **options)
    asked, tables = [target] if isinstance(target, str) else list(target), PatientTables()
    stated = None if within == NO_BLOCKS else within
    table = tables.read(labels, [*asked, *filter(None, (group, cohort, stated))], group, every_column=not asked)
    cohorts = tables.sites(cohort) if cohort else pd.Series(EVERYONE, table.index.unique())
    blocks = tables.sites(stated) if stated else None
    if within is None and tables.has(SITE) and SITE not in map(column_key, [*asked, cohort or ""]):
        stated = SITE
        blocks = tables.sites(SITE).reindex(cohorts.index).fillna("")
    with ResultsFolder(out, "screen") as folder:
        for name in OUTPUTS:
            folder.check(name)
        usable = cohorts.index if blocks is None else cohorts.index.intersection(blocks.index)
        names = asked or list(table.columns)
        patients = read_patients(Path(features), tables, set(usable), names, settings.max_tiles, config, folder.path)
        markers, left_out = typed_targets(_markers_of(table, cohort, stated), asked, (), list(patients.bags))
        tested, untested = _plan(markers, left_out, cohorts, positive, settings)
        plan = Screen(patients.bags, tested, settings, config.seed, blocks)
        screened, shuffles = plan.run(), pd.DataFrame([plan.control(n + 1) for n in range(settings.shuffles)])

        results = screened.table.sort_values(["p", "auroc"], ascending=[True, False], kind="stable")
        folder.write_table("screen.csv", results)
        keys = [(one.cohort, one.marker, one.positive) for one in tested]
        held_out = pd.concat(screened.held_out, keys=keys, names=["cohort", "marker", "positive"])
        folder.write_table("predictions.csv", held_out.reset_index())
        folder.write_table("untested.csv", untested)
        if len(shuffles):
            folder.write_table("shuffles.csv", shuffles)
        Markers(space=patients.space, cohort_column=cohort, markers=screened.markers).write(folder.claim(MARKERS_FILE))
        write_status(folder, patients.statuses)
        write_config(folder, config, settings)
        sections = screen_sections(plan, results, shuffles, untested, stated)
        remarks = remarks_section(status_table(patients.statuses), [*patients.notes, *patients.joining])
        folder.write_text("report.html", render_page("Biomarker screen", [*sections, remarks]))
    headline = " ".join([screen_headline(plan, results, shuffles), *patients.notes])
    return ScreenResult(
        folder.path, results.reset_index(drop=True), shuffles, tuple(sections), headline, patients.failures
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
    tested, untested = [], [("", name, why) for name, why in left_out.items()]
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
