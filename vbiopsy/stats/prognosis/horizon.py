"""What is known of each patient at one time, when some were lost before it. A binary outcome is known at time 0."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.patients import Outcomes

FEWEST_ON_A_SIDE = 5


@dataclass(frozen=True)
class Standing:
    had_event: np.ndarray
    was_free: np.ndarray
    """Known to have had no event by then."""
    weight: np.ndarray
    """One over the probability of having been followed for so long, and 0 for a patient who was lost."""

    @classmethod
    def at(cls, horizon: float, outcomes: Outcomes) -> "Standing":
        had_event = outcomes.event & (outcomes.time <= horizon)
        was_free = ~had_event & (outcomes.time >= horizon)
        followed = _still_followed(outcomes, np.minimum(outcomes.time, horizon))
        return cls(had_event, was_free, (had_event | was_free) / followed)

    @property
    def fewer_side(self) -> int:
        return int(min(self.had_event.sum(), self.was_free.sum()))


def observed_risk(horizon: float, outcomes: Outcomes) -> float:
    """It equals one less Kaplan and Meier's estimate."""
    standing = Standing.at(horizon, outcomes)
    return float(np.mean(standing.weight * standing.had_event))


def default_horizon(outcomes: Outcomes) -> float:
    """The median time, or that of the events if it is later, to two digits."""
    if outcomes.kind is Kind.BINARY:
        return 0.0
    middle = max(np.median(outcomes.time), np.median(outcomes.time[outcomes.event]))
    rounded = float(f"{middle:.2g}")
    return rounded if Standing.at(rounded, outcomes).fewer_side >= FEWEST_ON_A_SIDE else float(middle)


def _still_followed(outcomes: Outcomes, moments: np.ndarray) -> np.ndarray:
    """The Kaplan-Meier curve of censoring, just before each moment. At one time, events come before censoring."""
    times, lost = np.unique(outcomes.time[~outcomes.event], return_counts=True)
    later = len(outcomes) - np.searchsorted(np.sort(outcomes.time), times, "right")
    return np.r_[1, np.cumprod(later / (later + lost))][np.searchsorted(times, moments)]
