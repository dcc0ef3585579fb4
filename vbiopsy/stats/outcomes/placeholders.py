"""Refusing gaps and stand-in values that fall on one side of the outcome, where they would bias every ratio."""

import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.stats.outcomes.coding import is_usual_code, refuse_codes

# By how much the share of gaps must differ between patients with and without the event: at all, or beyond chance.
PLAINLY_ONE_SIDED = 0.5
ONE_SIDED = 0.25
BEYOND_CHANCE = 0.001
FEWEST_GAPS = 3
_TIME_REMEDY = (
    "give one column with everyone's time or, in `vbiopsy survival`, `prognosis` and `network`, the time of the "
    "event as --time and the time of last contact as --follow-up"
)


def check_events(happened: pd.Series, name: str) -> None:
    """Refuse a column that is filled in only where the event happened."""
    yes = (happened == 1).sum()
    no = (happened == 0).sum()
    blank = happened.isna().sum()
    if blank >= FEWEST_GAPS and 10 * no < min(yes, blank):
        raise InputError(
            f"column '{name}' gives the event for {yes} patients, none for {no}, and nothing for {blank}, so an empty "
            "cell may mean no event; fill those in or remove their rows or, in `vbiopsy survival`, `prognosis` "
            f"and `network`, say what an empty cell stands for, as in --blank '{name}=0'"
        )


def check_times(time: pd.Series, happened: pd.Series, name: str) -> None:
    subject = f"the time ('{name}')"
    _refuse_one_sided(time.isna(), happened, f"{subject} is missing", _TIME_REMEDY)
    _refuse_one_sided(~(time > 0), happened, f"{subject} is 0, negative or missing", _TIME_REMEDY)
    for value in time[time.duplicated()].dropna().unique():
        if _may_stand_in(value, time, happened):
            _refuse_one_sided(time == value, happened, f"{subject} is {value:.10g}", _TIME_REMEDY)
    refuse_codes(time[happened.notna()].clip(lower=0), name)


def check_adjuster(column: pd.Series, happened: pd.Series) -> None:
    remedy = "fill it in, or take it out of the covariates and strata"
    _refuse_one_sided(column.isna(), happened, f"'{column.name}' is missing", remedy)


def _may_stand_in(value: float, time: pd.Series, happened: pd.Series) -> bool:
    """A study that ends at 60 months gives most of the living one time too, but no event comes after it."""
    if is_usual_code(value):
        return True
    censored = time[happened == 0]
    events = time[(happened == 1) & (time != value)]
    if (censored == value).mean() <= 0.5 or events.count() < 10:
        return False
    return bool(value < events.median() or value > 10 * time[time != value].max())


def _refuse_one_sided(marked: pd.Series, happened: pd.Series, what: str, remedy: str) -> None:
    with_event, without = marked[happened == 1], marked[happened == 0]
    difference = abs(with_event.mean() - without.mean())
    if not difference > ONE_SIDED or with_event.sum() + without.sum() < FEWEST_GAPS:
        return

    from scipy import stats  # slow to import, and few tables get this far

    counts = [[side.sum(), (~side).sum()] for side in (with_event, without)]
    if difference > PLAINLY_ONE_SIDED or stats.fisher_exact(counts).pvalue < BEYOND_CHANCE:
        raise InputError(
            f"{what} for {with_event.sum()} of {len(with_event)} patients with the event and {without.sum()} of "
            f"{len(without)} without it; {remedy}"
        )
