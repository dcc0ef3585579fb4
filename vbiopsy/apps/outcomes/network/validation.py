"""Risks for patients whom the network has not seen. Cuts, edges and tables are all fitted again in every fold.

Leave-one-out risks must not be ranked against each other. Of two patients with the same values, the one with the event
is left out of a count of events and gets the lower risk, so a useless network has a pooled AUROC near 0, not 0.5. The
AUROC is therefore taken over pairs of patients who were held out together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.apps.outcomes.network.fitting import Learner, with_tables
from vbiopsy.apps.outcomes.network.model import BayesianNetwork
from vbiopsy.apps.outcomes.network.variables import Observations, encode
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import Accuracy, accuracy_of_calls, auroc, auroc_difference
from vbiopsy.stats.folds import folds_by_lot

FOLDS, REPEATS = 10, 5
MIN_PER_OUTCOME, MAX_PATIENTS = 5, 20_000
_ROUND_OFF = 1e-9

Fit = Callable[[Observations, np.ndarray], BayesianNetwork]


@dataclass(frozen=True)
class NetworkValidation:
    risk: np.ndarray
    """Leave-one-out."""
    high_risk: np.ndarray
    accuracy: Accuracy
    pooled_auroc: float
    """Of the leave-one-out risks, which is biased low."""
    auroc: Estimate
    without_scores: Estimate
    gain_from_scores: Estimate
    alone: dict[str, Estimate]
    """The AUROC of each variable as the outcome's only parent."""


def require_enough(patients: Observations) -> None:
    known = ~np.isnan(patients.values)
    if len(known) > MAX_PATIENTS:
        raise InputError(f"{len(known):,} patients are over the limit of {MAX_PATIENTS:,}; use a sample")
    events = patients.event[known.all(axis=1)]
    if min(events.sum(), (~events).sum()) < MIN_PER_OUTCOME:
        gaps = (~known).sum(axis=0)
        remedy = (
            f"leave out '{patients.names[gaps.argmax()]}', which {gaps.max()} lack" if gaps.any() else "add patients"
        )
        raise InputError(
            f"of the patients with every value, {events.sum()} have the event and {(~events).sum()} do not, and a "
            f"network needs {MIN_PER_OUTCOME} of each; {remedy}"
        )


def is_high(risk: np.ndarray, network: BayesianNetwork) -> np.ndarray:
    return risk > network.prevalence + _ROUND_OFF


def leave_one_out(patients: Observations, learner: Learner) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's risk, and whether it is high."""
    everyone = np.arange(len(patients.values))
    risk = np.empty(len(everyone))
    high = np.empty(len(everyone), bool)
    for row in track(everyone, "Leaving one out"):
        own = patients.values[[row]]
        network = learner.fit(patients.rows(everyone != row), own)
        risk[[row]] = network.risk_of_values(own)
        high[row] = is_high(risk[row], network)
    return risk, high


def validate(patients: Observations, learner: Learner, scores: Sequence[str]) -> NetworkValidation:
    """`scores` names the variables whose worth is in question. Every patient's outcome is known."""
    event = patients.event
    names = patients.names
    settings = learner.settings
    folds = _repeated_folds(event, learner.seed)
    pairing = np.tile(event, REPEATS), np.tile(np.arange(len(event)), REPEATS), folds.ravel()

    def one_parent(train: Observations, _: np.ndarray) -> BayesianNetwork:
        variables = train.discretized(settings.bins)
        return with_tables(variables, encode(variables, train.values), ((), (0,)))

    clinical = patients.columns([column for column, name in enumerate(names) if name not in scores])
    whole = _held_out(patients, folds, learner.fit)
    without = _held_out(clinical, folds, Learner(clinical.names, settings, learner.seed).fit)
    alone = {name: _held_out(patients.columns([at, -1]), folds, one_parent) for at, name in enumerate(names[:-1])}
    risk, high = leave_one_out(patients, learner)
    return NetworkValidation(
        risk,
        high,
        accuracy_of_calls(high, event),
        auroc(risk, event).value,
        auroc(whole, *pairing),
        auroc(without, *pairing),
        auroc_difference(whole, without, *pairing),
        {name: auroc(risks, *pairing) for name, risks in alone.items()},
    )


def _repeated_folds(event: np.ndarray, seed: int) -> np.ndarray:
    """[REPEATS, patients]. Each fold has both outcomes, and a label of its own."""
    random = np.random.default_rng(seed)
    count = min(FOLDS, event.sum(), (~event).sum())
    return np.array([folds_by_lot(event, count, random) + count * repeat for repeat in range(REPEATS)])


def _held_out(patients: Observations, folds: np.ndarray, fit: Fit) -> np.ndarray:
    risks = np.empty(folds.shape)
    for repeat, labels in enumerate(folds):
        for test in labels == np.unique(labels)[:, None]:
            values = patients.values[test]
            risks[repeat, test] = fit(patients.rows(~test), values).risk_of_values(values)
    return risks.ravel().round(12)  # risks that differ by round-off are ties
