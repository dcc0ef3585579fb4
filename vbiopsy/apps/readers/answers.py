"""Readers' answers, from the sheet's own files or from tables that people typed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from vbiopsy.apps.readers.study import COMMENT, CONFIDENCE, ITEM, PRESENCE, READER, READING, Key, Question
from vbiopsy.apps.readers.wording import meant_option, plain, with_marks_read
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key, find_column, is_table
from vbiopsy.core.tables.columns import identifier_position
from vbiopsy.core.tables.held import exists
from vbiopsy.core.tables.read import read_raw

BEFORE, AFTER = "before", "after"
_READINGS = dict.fromkeys(("first", "1", "pre", BEFORE), BEFORE) | dict.fromkeys(("second", "2", "post", AFTER), AFTER)
_COLUMNS = {READER: (READER, "readername", "pathologist", "rater"), READING: (READING, "round")}
_READING_IN_NAME = re.compile(r"(?<![^\W_])(before|after|first|second|(?:round|reading)[ _-]?[12])(?![^\W_])", re.I)
_NO_NAME = re.compile(r"(?<![^\W_])(answers?|copy|of)(?![^\W_])|\(\d+\)", re.I)
_ANSWER = [READER, READING, ITEM, "question", "answer"]


@dataclass(frozen=True)
class AnswerFile:
    path: Path
    reading: str = ""
    """If the user said which reading it is."""


@dataclass
class Answers:
    table: pd.DataFrame
    """`reader, reading, item, question, answer`. An answer is one of its question's options, or a comment."""
    problems: list[str] = field(default_factory=list)
    """Files and cells that were left out."""


def find_answer_files(paths: Sequence[Path], reading: str = "") -> list[AnswerFile]:
    files = []
    for path in paths:
        if not exists(path):
            raise InputError(f"{path} does not exist; check the path")
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if is_table(file)
            and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
        ]
        if path.is_dir() and not inside:
            raise InputError(f"{path} holds no CSV, TSV or XLSX file; check the path")
        files += [AnswerFile(file, reading) for file in inside or [path]]
    return files


def read_answers(files: Sequence[AnswerFile], key: Key) -> Answers:
    """A file or a cell that cannot be read is named in `problems`, and the rest are kept."""
    parts, problems = [], list[str]()
    for file in files:
        try:
            parts.append(_Form(file, key, problems).answers().assign(file=str(file.path)))
        except InputError as error:
            problems.append(str(error) if str(file.path) in str(error) else f"{file.path}: {error}")
    if not parts:
        raise InputError(f"no answers could be read: {some_of(problems, 3)}")
    table = pd.concat(parts, ignore_index=True)
    table[READER] = table.groupby(table[READER].map(column_key))[READER].transform("first")
    table = table.drop_duplicates(_ANSWER)
    clashes = table[table.duplicated(_ANSWER[:-1], keep=False) & (table["question"] != COMMENT)]
    if len(clashes):
        first = clashes.iloc[0]
        raise InputError(
            f"{first[READER]} has two answers to {first['question']!r} of item {first[ITEM]} "
            f"(in {some_of(clashes.loc[clashes[READER] == first[READER], 'file'].unique())}); give a second reading "
            "with --after, give different readers different names, or remove the older file"
        )
    return Answers(table[_ANSWER].reset_index(drop=True), problems)


def item_column(names: Sequence[str]) -> str:
    return next((name for name in names if column_key(name) == ITEM), names[identifier_position(names)])


def answer_columns(names: Sequence[str]) -> list[str]:
    """Those that do not say whose answers these are, or to which item."""
    taken = {COMMENT, "comments", "notes", *_COLUMNS[READER], *_COLUMNS[READING]}
    return [name for name in names if name != item_column(names) and column_key(name) not in taken]


class _Form:
    """One file: a row an item, and a column a question or, if there is only one question, a column a reader."""

    def __init__(self, file: AnswerFile, key: Key, problems: list[str]) -> None:
        self.file, self.key, self.problems = file, key, problems
        raw = read_raw(file.path, [ITEM, READER, *(question.name for question in key.study.questions)])
        self.cells = raw.text(range(len(raw.names)))
        self.as_saved = pd.DataFrame(raw.cells, raw.rows, raw.names)

    def answers(self) -> pd.DataFrame:
        who = pd.DataFrame({READER: self._readers(), READING: self._readings(), ITEM: self._items()})
        parts = [
            who.assign(question=question.name, answer=self._options(column, question), **reader)
            for column, question, reader in self._columns()
        ]
        if not any(part["answer"].notna().any() for part in parts):
            raise InputError("it holds no answers; ask for the file that was filled in and saved")
        parts += [who.assign(question=COMMENT, answer=self.cells[name]) for name in self._named(COMMENT, "comments")]
        return pd.concat(parts).dropna(subset=[ITEM, "answer"])

    def _named(self, *keys: str) -> list[str]:
        return [name for name in self.cells if column_key(name) in keys]

    def _columns(self) -> Iterator[tuple[str, Question, dict[str, str]]]:
        questions = self.key.study.questions
        names = {q: self._named(column_key(q.name)) or self._named(column_key(q.prompt)) for q in questions}
        needed = [question for question in questions if question.name != CONFIDENCE]
        if len(needed) == 1 and not names[needed[0]]:
            others = [name for name in answer_columns(list(self.cells)) if column_key(name) != CONFIDENCE]
            if len(others) > 1:
                yield from ((name, needed[0], {READER: name}) for name in others)
                return
            names[needed[0]] = others
        absent = [question.name for question in needed if not names[question]]
        if absent:
            self.problems.append(f"{self.file.path} has no column for {some_of(absent)}; check its header")
        yield from ((find_column(self.cells, found[0]), question, {}) for question, found in names.items() if found)

    def _options(self, column: str, question: Question) -> pd.Series:
        cells = self.cells[column]
        if question.options == PRESENCE:
            cells = with_marks_read(cells, self.as_saved[column])
        options = cells.map(lambda cell: meant_option(cell, question), na_action="ignore")
        unread = cells[options == ""]
        if len(unread):
            self.problems.append(
                f"{self.file.path}: column {column!r} holds {some_of(map(repr, unread.unique()), 3)} in row "
                f"{some_of(unread.index)}, left out; write one of {some_of(question.options, 12)}"
            )
        if question.options == PRESENCE and set(options.dropna()) == {PRESENCE[1]} and self._has_gaps(column):
            self.problems.append(
                f"{self.file.path}: column {column!r} says only present, and its empty cells could mean absent or "
                "not read, so it is left out; write absent, or NA for not read"
            )
            return options.where(options == "").mask(options == "")
        return options.mask(options == "")

    def _has_gaps(self, column: str) -> bool:
        """Whether it is empty in a row that was filled in."""
        others = [name for name in answer_columns(list(self.cells)) if name != column]
        filled = self.cells[others].notna().any(axis=1) if others else True
        return bool(((self.as_saved[column] == "") & filled).any())

    def _items(self) -> pd.Series:
        cells, items = self.as_saved[item_column(list(self.cells))].str.lstrip("'"), self.key.items
        known = {item: item for item in items}
        if all(re.fullmatch(r"[A-Z]{4}-\d+", item) for item in items):  # typed by hand, a code may lose its form
            known |= {f"{code}{int(item[5:])}": item for item in items for code in ("", item[:4].lower())}
            cells = cells.where(cells.isin(items), cells.map(plain).str.replace(r"^([a-z]*)\W*0*", r"\1", regex=True))
        found = cells.map(known)
        strays = self.as_saved.loc[found.isna(), item_column(list(self.cells))]
        if found.isna().all():
            raise InputError(
                f"its items ({some_of(strays, 3)}) are not those of the key ({some_of(items, 3)}); "
                "give the key of the sheet that was answered"
            )
        if len(strays):
            self.problems.append(f"{self.file.path}: row {some_of(strays.index)} names no item of the key, left out")
        return found

    def _readers(self) -> pd.Series:
        """From a column, which may name the reader only once; else from the file's name, or its folder's."""
        path = self.file.path.resolve()
        names = (
            _NO_NAME.sub("", _READING_IN_NAME.sub("", text)).strip(" _-") for text in (path.stem, *path.parts[-2::-1])
        )
        return self._filled_down(READER).fillna(next(filter(None, names)))

    def _readings(self) -> pd.Series | str:
        if self.file.reading:
            return self.file.reading
        path, cells = self.file.path.resolve(), self._filled_down(READING)
        named = _READING_IN_NAME.search(path.stem) or _READING_IN_NAME.fullmatch(path.parent.name)
        words = (
            cells.fillna(named[0] if named else BEFORE).map(plain).str.replace(r"round|reading|[ _-]", "", regex=True)
        )
        if not words.isin(_READINGS).all():
            raise InputError(f"its readings are {some_of(cells.unique())}; write before or after, or 1 or 2")
        return words.map(_READINGS)

    def _filled_down(self, what: str) -> pd.Series:
        names = self._named(*_COLUMNS[what])
        cells = self.as_saved[names[0]].str.lstrip("'") if names else pd.Series("", self.cells.index)
        return cells.astype("string").replace("", pd.NA).ffill().bfill().astype(object)
