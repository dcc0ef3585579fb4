"""Which rows of two tables are about the same patient."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from vbiopsy.core.barcodes import barcode_patient, is_normal_sample, sample_type
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.identifiers import whole_number


@dataclass(frozen=True)
class Join:
    matches: dict[str, tuple[str, ...]]
    """For each name of the first table that has any, its names in the second: several for a patient's samples."""
    only_first: list[str]
    only_second: list[str]
    normal: list[str]
    """Barcodes of normal tissue, from either table. They match nothing, and are in no other field."""

    @property
    def notes(self) -> list[str]:
        """Sentences for the results, on what was not matched as the very same text."""
        notes = []
        respelt = [f"{name} with {others[0]}" for name, others in self.matches.items() if name not in others]
        if respelt:
            notes.append(
                f"{len(respelt):,} identifiers are written differently in the two tables, and were joined as the same "
                f"number or TCGA patient: {some_of(respelt, 3)}."
            )
        if self.normal:
            notes.append(f"{len(self.normal):,} barcodes of normal tissue were left out: {some_of(self.normal, 3)}.")
        return notes

    def rows_of(self, second: pd.DataFrame) -> pd.DataFrame:
        """The second table's matched rows under the first's names, which repeat where several rows match."""
        pairs = [(name, other) for name, others in self.matches.items() for other in others]
        positions = second.groupby(level=0, sort=False).indices
        rows = [row for _, other in pairs for row in positions[other]]
        names = [name for name, other in pairs for _ in positions[other]]
        return second.iloc[rows].set_axis(pd.Index(names, name="patient", dtype=object))


def identity(name: str) -> str:
    """What every spelling of an identifier has in common."""
    return barcode_patient(name) or whole_number(name) or name


def join_identifiers(first: Iterable[str], second: Iterable[str]) -> Join:
    """Match by the same text; else as the same whole number; else as the same TCGA patient. Order is kept.

    A table that has both `7` and `007` means two patients by them, so there only the same text will do.
    """
    ours, theirs = list(dict.fromkeys(first)), list(dict.fromkeys(second))
    normal = [name for name in dict.fromkeys([*ours, *theirs]) if is_normal_sample(name)]
    our_spellings, their_spellings = _spellings(ours), _spellings(theirs)
    found = {}
    for key, names in our_spellings.items():
        others = their_spellings.get(key, [])
        for name in names:
            found[name] = _matching(name, names, others)
    matches = {name: found[name] for name in ours if found.get(name)}
    accounted = {*normal, *(other for others in matches.values() for other in others)}
    return Join(
        matches=matches,
        only_first=[name for name in ours if name in found and name not in matches],
        only_second=[name for name in theirs if name not in accounted],
        normal=normal,
    )


def _spellings(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        if not is_normal_sample(name):
            spellings[identity(name)].append(name)
    return spellings


def _matching(name: str, ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    """`ours` and `theirs` are the names in each table that share this name's identity."""
    if name in theirs:
        return (name,)
    if barcode_patient(name):
        return _nearest_samples(name, theirs)
    unclaimed = [other for other in theirs if other not in ours]
    if unclaimed and len(ours) + len(theirs) > 2:
        raise InputError(
            f"the identifiers {some_of(dict.fromkeys([*ours, *theirs]))} are one number, and it is unclear which are "
            "one patient; write each patient the same way in both tables"
        )
    return tuple(unclaimed)


def _nearest_samples(name: str, samples: Sequence[str]) -> tuple[str, ...]:
    """A barcode that names no sample stands for the primary tumor, where there is one."""
    own = sample_type(name)
    kinds = {sample: sample_type(sample) for sample in samples}
    wanted = own or min(filter(None, kinds.values()), default=None)
    return tuple(sample for sample, kind in kinds.items() if kind in (wanted, None))
