"""`vbiopsy explain reader-results`: the readers' answers, unblinded and tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd

from vbiopsy.apps.readers.answers import AFTER, find_answer_files, read_answers
from vbiopsy.apps.readers.findings import Findings, analyze
from vbiopsy.apps.readers.key import key_folder, key_from_table, load_key
from vbiopsy.apps.readers.report.findings import findings_sections, headline
from vbiopsy.apps.readers.study import ITEM, READER, READING, Key
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.polarity import high_class
from vbiopsy.inputs.names import position_of
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.stats.contingency import Method

Paths = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class ReaderStudyResult(Findings):
    folder: Path
    answers: pd.DataFrame
    """`reader, reading, item, question, answer, label`: the item's true class, or the source that was picked."""
    headline: str
    failures: tuple[str, ...]


@command
def explain_reader_results(
    answers: Paths,
    *,
    key: Path | str,
    out: Path | str,
    after: Paths = (),
    target: str | None = None,
    positive: str | None = None,
    features: Sequence[str] = (),
    test: Method = "auto",
    seed: int | None = None,
) -> ReaderStudyResult:
    """`answers` and `after` are files or folders. `key` is the folder of a sheet, or your own table of the cases."""
    if test not in get_args(Method):
        raise InputError(f"the test {test!r} is not known; choose one of {some_of(get_args(Method))}")
    second, notes = find_answer_files(_paths(after), AFTER), list[str]()
    stored = key_folder(Path(key))
    ours = [Path(out).resolve(), *(file.path.resolve() for file in second), *([stored.resolve()] if stored else [])]
    found = find_answer_files(_paths(answers))
    files = [file for file in found if not any(map(file.path.resolve().is_relative_to, ours))] + second
    if not stored:
        # A table of cases that lies among the answers is not one of them, unless it is all there is.
        files = [file for file in files if file.path.resolve() != Path(key).resolve()] or files
    if not files:
        raise InputError(f"the answers lie inside {out} or the key's folder; choose another --out, or move them")
    if stored and (target or features):
        raise InputError(f"{stored} says what was asked; leave out --target and --feature")
    opened = load_key(stored) if stored else key_from_table(Path(key), target, files, features, notes)
    read = read_answers(files, opened)
    findings = analyze(read.table, opened, _positive(opened, positive), test, resolve_config(seed=seed).seed)
    table = _unblinded(read.table, opened)
    notices = [*read.problems, *_cautions(table, opened), *_on_confidence(findings.calls)]
    with ResultsFolder(out, "explain reader-results") as folder:
        folder.write_table("unblinded.csv", table)
        for name, frame in vars(findings).items():
            if isinstance(frame, pd.DataFrame) and len(frame):
                folder.write_table(f"{name}.csv", frame)
        write_config(folder, resolve_config(seed=seed))
        folder.write_text(
            "report.html", render_page("Reader study", findings_sections(findings, table, notes), notices)
        )
    summary = " ".join([headline(findings, table), *_on_confidence(findings.calls)])
    return ReaderStudyResult(
        **vars(findings), folder=folder.path, answers=table, headline=summary, failures=tuple(read.problems)
    )


def _paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]


def _positive(key: Key, positive: str | None) -> str:
    classes = sorted(key.table["label"].unique())
    if positive:
        return classes[position_of(positive, classes, "classes")]
    if key.study.design == "compare":
        return ""
    high = high_class(classes)
    if high is None:
        raise InputError(
            f"the names of the classes ({some_of(classes, 12)}) do not say which is to be detected; "
            f"name it with --positive"
        )
    return high


def _unblinded(answers: pd.DataFrame, key: Key) -> pd.DataFrame:
    if key.study.design == "rate":
        table = answers.merge(key.table[[ITEM, "label"]], "left")
    else:
        table = answers.merge(key.table[[ITEM, "panel", "label"]].rename(columns={"panel": "answer"}), "left")
    return table.sort_values([READER, READING, ITEM], ascending=[True, False, True], kind="stable", ignore_index=True)


def _on_confidence(calls: pd.DataFrame) -> list[str]:
    notes = []
    for row in calls.to_dict("records"):
        given, called = row["n_with_confidence"], row["n"]
        if 0 < given < called:
            effect = "the others take their median" if row["uses_confidence"] else "the AUROC is of the calls alone"
            notes.append(f"{row[READER]} ({row[READING]}) gave a confidence for {given} of {called} calls; {effect}.")
    return notes


def _cautions(answers: pd.DataFrame, key: Key) -> list[str]:
    cautions, shown = [], key.table[key.table[ITEM].isin(answers[ITEM])]
    if repeats := shown.duplicated(["label", "group"]).sum():
        cautions.append(
            f"{repeats} of the {len(shown)} images repeat a patient. Intervals of the calls allow for that. Tests "
            "of counts, and odds ratios, take only each patient's first image of a class."
        )
    readings = answers.groupby(READER)[READING].unique()
    if late := [reader for reader, own in readings.items() if list(own) == [AFTER]]:
        cautions.append(f"There is no first reading by {some_of(late)}; check that names are spelled alike in both.")
    return cautions
