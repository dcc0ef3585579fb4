"""`vbiopsy explain reader-results`: the readers' answers, unblinded and tested."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.readers.answers import AFTER, AnswerFile, find_answer_files, read_answers
from vbiopsy.apps.readers.findings import Findings, analyze
from vbiopsy.apps.readers.key import key_folder, key_from_table, load_key
from vbiopsy.apps.readers.options import ReaderResultsOptions
from vbiopsy.apps.readers.report.findings import findings_sections, headline
from vbiopsy.apps.readers.study import ITEM, READER, READING, Key
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.polarity import high_class
from vbiopsy.inputs.names import position_of
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results


@dataclass(frozen=True, eq=False)
class ReaderStudyResult(Result, Findings):
    answers: pd.DataFrame
    """`reader, reading, item, question, answer, label`: the item's true class, or the source that was picked."""


@command
def explain_reader_results(options: ReaderResultsOptions) -> ReaderStudyResult:
    stored = key_folder(options.key)
    files = _answer_files(options, stored)
    if stored and (options.target or options.features):
        raise InputError(f"{stored} says what was asked; leave out --target and --feature")
    notes = list[str]()
    key = load_key(stored) if stored else key_from_table(options.key, options.target, files, options.features, notes)
    read = read_answers(files, key)
    positive = _positive(key, options.positive)
    findings = analyze(read.table, key, positive, options.test, options.seed)
    table = _unblinded(read.table, key)
    notices = [*read.problems, *_cautions(table, key), *_on_confidence(findings.calls)]
    with Results(options, has_statuses=False) as folder:
        folder.write_table("unblinded.csv", table)
        for name, frame in vars(findings).items():
            if isinstance(frame, pd.DataFrame) and len(frame):
                folder.write_table(f"{name}.csv", frame)
        folder.settle(positive=positive or None)
        folder.finish("Reader study", findings_sections(findings, table, notes), notices)
    summary = " ".join([headline(findings, table), *_on_confidence(findings.calls)])
    return ReaderStudyResult(folder.path, summary, tuple(read.problems), table, **vars(findings))


def _answer_files(options: ReaderResultsOptions, stored_key: Path | None) -> list[AnswerFile]:
    second = find_answer_files(options.after, AFTER)
    ours = [path.resolve() for path in (options.out, *(file.path for file in second), stored_key) if path]
    found = find_answer_files(options.answers)
    files = [file for file in found if not any(map(file.path.resolve().is_relative_to, ours))] + second
    if not stored_key:
        # A table of cases that lies among the answers is not one of them, unless it is all there is.
        files = [file for file in files if file.path.resolve() != options.key.resolve()] or files
    if not files:
        raise InputError(
            f"the answers lie inside {options.out} or the key's folder; choose another --out, or move them"
        )
    return files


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
    cautions = []
    shown = key.table[key.table[ITEM].isin(answers[ITEM])]
    repeats = shown.duplicated(["label", "group"]).sum()
    if repeats:
        cautions.append(
            f"{repeats} of the {len(shown)} images repeat a patient. Intervals of the calls allow for that. Tests "
            "of counts, and odds ratios, take only each patient's first image of a class."
        )
    readings = answers.groupby(READER)[READING].unique()
    late = [reader for reader, own in readings.items() if list(own) == [AFTER]]
    if late:
        cautions.append(f"There is no first reading by {some_of(late)}; check that names are spelled alike in both.")
    return cautions
