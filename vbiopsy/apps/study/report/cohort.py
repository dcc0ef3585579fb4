"""A study's patients, as a paper describes them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.core.tables import column_key
from vbiopsy.report.manuscript.characteristics import Characteristics
from vbiopsy.report.manuscript.flow import Flow, Step
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.runs.status import Status
from vbiopsy.stats.outcomes.persons import AVERAGED
from vbiopsy.stats.settings import SurvivalSettings

if TYPE_CHECKING:
    from vbiopsy.apps.study.report.account import Account

COMPARED = "Compared with real histology"
DESCRIBED = "The patients who got a result"
_BY_STATUS = {
    "needs-review": "doubtful mask or images, not yet reviewed",
    "rejected": "rejected on review",
    "out-of-range": "far outside the training cohort",
}
_BY_STAGE = {"table": "unusable row of the table", "mri": "unusable MRI or mask", "histology": "unusable histology"}


def with_derived(table: pd.DataFrame, derived: pd.DataFrame) -> pd.DataFrame:
    """The user's table for the patients of either, with the derived columns that it does not have itself."""
    own = {column_key(name) for name in table.columns}
    facts = table.join(derived[[name for name in derived.columns if column_key(name) not in own]], how="outer")
    facts.attrs = table.attrs
    return facts


def study_flow(statuses: Sequence[Status], account: "Account", first: str, last: str) -> Flow:
    """`first` and `last` say who went in, and who got a result."""
    start = Step(first, len(statuses))
    reasons = [
        _BY_STATUS.get(status.status) or _BY_STAGE.get(status.stage, f"failed in {status.stage}")
        for status in statuses
        if status.patient not in account.persons
    ]
    predicted = start.next(last, reasons)
    if account.evaluation is None:
        return Flow([start, predicted])
    compared = _compared(account)
    unpaired = [
        "trained the model" if name in account.seen_in_training else "no histology"
        for name in account.persons.keys() - set(compared)
    ]
    repeats = [AVERAGED] * (len(compared) - account.evaluation.n_patients)
    return Flow([start, predicted], [predicted.next(COMPARED, sorted(unpaired) + repeats)])


def study_characteristics(
    facts: pd.DataFrame, account: "Account", wording: Wording, coding: SurvivalSettings
) -> Characteristics:
    """A person is described by their first row, of those with histology if there are any."""
    persons = pd.Series(account.persons, dtype=object)
    is_compared = pd.Series(persons.index.isin(_compared(account)), persons.index)
    firsts = persons[is_compared.sort_values(ascending=False, kind="stable").index].drop_duplicates().index
    groups = is_compared[firsts].map({True: "Compared with histology", False: "Not compared"})
    return Characteristics.of(facts.loc[firsts], groups, wording, coding)


def _compared(account: "Account") -> list[str]:
    return [] if account.evaluation is None else list(account.evaluation.real_scores.index)
