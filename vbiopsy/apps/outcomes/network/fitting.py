"""From patients to a network. Edges are learned from those with every value, and each table from all who can tell."""

import hashlib

import numpy as np
import pandas as pd

from vbiopsy.apps.outcomes.network.model import BayesianNetwork, Node
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.network.structure import (
    Constraints,
    Parents,
    Scores,
    count_states,
    parents_of_factors,
    parents_of_outcome,
)
from vbiopsy.apps.outcomes.network.variables import UNKNOWN, Observations, Variable, encode

# Each row of a table gains this many patients like the whole cohort, so that a rare combination is not 0% or 100%.
PRIOR_PATIENTS = 2.0


class Learner:
    """Remembers its searches, since many folds of leave-one-out hold the same counts."""

    def __init__(self, names: list[str], settings: NetworkSettings, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        self.constraints = Constraints.of(names, settings)
        self._outcome_parents: dict[bytes, tuple[int, ...]] = {}
        self._factor_parents: dict[bytes, Parents] = {}

    def fit(self, patients: Observations, only_for: np.ndarray | None = None) -> BayesianNetwork:
        """Given the values that it is `only_for`, edges that cannot change their risks are not sought."""
        variables = patients.discretized(self.settings.bins)
        codes = encode(variables, patients.values)
        complete = _complete(codes)
        scores = Scores(complete)
        key = hashlib.sha256(complete[np.lexsort(complete.T)].tobytes()).digest()
        if key not in self._outcome_parents:
            self._outcome_parents[key] = parents_of_outcome(scores, self.constraints)
        last = self._outcome_parents[key]
        parents: Parents = ((),) * (len(variables) - 1)
        if only_for is None or np.isnan(only_for[:, list(last)]).any():
            if key not in self._factor_parents:
                self._factor_parents[key] = parents_of_factors(
                    scores, self.constraints, self.settings.restarts, self.seed
                )
            parents = self._factor_parents[key]
        return with_tables(variables, codes, (*parents, last))


def with_tables(variables: tuple[Variable, ...], codes: np.ndarray, parents: Parents) -> BayesianNetwork:
    nodes = []
    for child, (variable, own) in enumerate(zip(variables, parents, strict=True)):
        family = [*own, child]
        counts = count_states(_complete(codes[:, family]).T, [len(variables[member].states) for member in family])
        overall = np.bincount(codes[codes[:, child] != UNKNOWN, child], minlength=counts.shape[1]) + 1e-9
        smoothed = counts + PRIOR_PATIENTS * overall / overall.sum()
        probabilities = smoothed / smoothed.sum(axis=1, keepdims=True)
        patients = counts.sum(axis=1)
        nodes.append(
            Node(**dict(variable), parents=own, probabilities=probabilities.tolist(), patients=patients.tolist())
        )
    return BayesianNetwork(nodes=tuple(nodes), prevalence=float(np.mean(codes[:, -1] == 1)))


def edge_table(network: BayesianNetwork, patients: Observations, settings: NetworkSettings) -> pd.DataFrame:
    """`parent, child, aic_gain, strong, required`. A strong edge also passes the BIC, as few false ones do."""
    scores = Scores(_complete(encode(network.nodes, patients.values)))
    rows = []
    for child, node in enumerate(network.nodes):
        for parent in node.parents:
            others = tuple(other for other in node.parents if other != parent)
            gain = scores.aic(child, node.parents) - scores.aic(child, others)
            added = scores.parameters(child, node.parents) - scores.parameters(child, others)
            edge = network.nodes[parent].name, node.name
            rows.append((*edge, 2 * gain, gain > added * (np.log(scores.patients) / 2 - 1), edge in settings.require))
    edges = pd.DataFrame(rows, columns=["parent", "child", "aic_gain", "strong", "required"])
    return edges.sort_values("aic_gain", ascending=False, kind="stable", ignore_index=True)


def _complete(codes: np.ndarray) -> np.ndarray:
    return codes[(codes != UNKNOWN).all(axis=1)]
