"""Hill climbing on the AIC, by pgmpy.

Variables go to pgmpy as positions: it walks through sets, whose order for names would change with the hash seed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.core.errors import InputError, import_extra, some_of

Edges = frozenset[tuple[int, int]]
Parents = tuple[tuple[int, ...], ...]

# Where both directions of an edge fit equally, it points from the variable that was named first.
_COST_OF_POINTING_BACK = 1e-6


@dataclass(frozen=True)
class Constraints:
    required: Edges
    forbidden: Edges
    max_parents: int

    @classmethod
    def of(cls, names: Sequence[str], settings: NetworkSettings) -> "Constraints":
        """The last name is the outcome's. Rules about other variables than these are passed over."""
        position = {name: number for number, name in enumerate(names)}
        required, forbidden = (
            {(position[parent], position[child]) for parent, child in edges if {parent, child} <= position.keys()}
            for edges in (settings.require, settings.forbid)
        )
        forbidden |= {
            (parent, child)
            for parent, child in permutations(range(len(names)), 2)
            if parent == len(names) - 1 or names[child] in settings.roots
        }
        both = sorted(required & forbidden)
        if both:
            raise InputError(
                f"the edge {some_of(f'{names[parent]} -> {names[child]}' for parent, child in both)} is required, but "
                "is also forbidden, leads into a root or leaves the outcome; drop one of the two rules"
            )
        parents = _parents(len(names), required)
        try:
            TopologicalSorter(dict(enumerate(parents))).prepare()
        except CycleError as error:
            cycle = " -> ".join(names[number] for number in error.args[1])
            raise InputError(f"the required edges make a cycle ({cycle}); drop one") from error
        crowded = [name for name, own in zip(names, parents, strict=True) if len(own) > settings.max_parents]
        if crowded:
            raise InputError(
                f"over {settings.max_parents} edges are required into {crowded[0]}; drop some, or raise --max-parents"
            )
        return cls(frozenset(required), frozenset(forbidden), settings.max_parents)


class Scores:
    """The AIC of each family, as log-likelihood less parameters. pgmpy's own is the same, and goes through pandas."""

    def __init__(self, codes: np.ndarray) -> None:
        """`codes`: [patients, variables], all known."""
        self.patients, self.variables = codes.shape
        self._columns = np.ascontiguousarray(codes.T)
        tallies = [np.bincount(column) for column in self._columns]
        self._sizes = list(map(len, tallies))
        self._seen = list(map(np.count_nonzero, tallies))
        self.aic = cache(self._aic)

    def parameters(self, child: int, parents: Sequence[int]) -> int:
        return int((self._seen[child] - 1) * prod(self._seen[parent] for parent in parents))

    def total(self, parents: Parents) -> float:
        return sum(self.with_tie_break(child, own) for child, own in enumerate(parents))

    def with_tie_break(self, child: int, parents: Sequence[int]) -> float:
        pointing_back = sum(parent > child for parent in parents)
        return self.aic(child, tuple(sorted(parents))) - _COST_OF_POINTING_BACK * pointing_back

    def _aic(self, child: int, parents: tuple[int, ...]) -> float:
        family = [*parents, child]
        counts = count_states(self._columns[family], [self._sizes[member] for member in family])
        totals = counts.sum(axis=1)
        return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum()) - self.parameters(child, parents)


def count_states(columns: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """[members, patients], the child last -> [combinations of the parents' states, the child's states]."""
    return np.bincount(np.ravel_multi_index(tuple(columns), sizes), minlength=prod(sizes)).reshape(-1, sizes[-1])


def parents_of_outcome(scores: Scores, constraints: Constraints) -> tuple[int, ...]:
    """The outcome has no children, so its parents can be sought apart from all other edges."""
    outcome = scores.variables - 1
    allowed = frozenset((parent, outcome) for parent in range(outcome))
    return _climb(scores, constraints, allowed, frozenset())[outcome]


def parents_of_factors(scores: Scores, constraints: Constraints, restarts: int, seed: int) -> Parents:
    """The best of several climbs, since one that turns an early edge the wrong way makes up for it with false edges."""
    factors = scores.variables - 1
    random = np.random.default_rng(seed)
    allowed = frozenset(permutations(range(factors), 2))
    best = _climb(scores, constraints, allowed, frozenset())
    for _ in range(restarts):
        # The summit of a climb that may only point edges along a random order is the start of a free one.
        along = frozenset(combinations(_random_order(factors, constraints.required, random), 2))
        summit = _climb(scores, constraints, along, frozenset())
        start = frozenset((parent, child) for child, own in enumerate(summit) for parent in own)
        best = max(
            best, _climb(scores, constraints, allowed, start), key=lambda parents: round(scores.total(parents), 8)
        )
    return best[:factors]


def _random_order(count: int, required: Edges, random: np.random.Generator) -> list[int]:
    """Parents of required edges come before their children."""
    parents = _parents(count + 1, required)
    waiting = random.permutation(count).tolist()
    order: list[int] = []
    while waiting:
        order.append(next(one for one in waiting if set(parents[one]) <= set(order)))
        waiting.remove(order[-1])
    return order


def _climb(scores: Scores, constraints: Constraints, allowed: Edges, start: Edges) -> Parents:
    discovery = import_extra("pgmpy.causal_discovery", "network")
    nodes = range(scores.variables)
    graph = import_extra("pgmpy.base", "network").DAG()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(sorted(start))
    forbidden = constraints.forbidden | (set(permutations(nodes, 2)) - allowed)
    search = discovery.HillClimbSearch(
        scoring_method=_pgmpy_score()(scores.with_tie_break),
        start_dag=graph,
        tabu_length=0,
        max_indegree=constraints.max_parents,
        expert_knowledge=discovery.ExpertKnowledge(set(forbidden), set(constraints.required & allowed)),
        return_type="dag",
        epsilon=_COST_OF_POINTING_BACK / 2,
        show_progress=False,
    )
    # The search takes only its variables from the table; the patients are in the score.
    return _parents(scores.variables, search.fit(pd.DataFrame(np.zeros((2, len(nodes))))).causal_graph_.edges())


def _parents(count: int, edges: Any) -> Parents:
    return tuple(tuple(sorted(int(parent) for parent, to in edges if to == child)) for child in range(count))


@cache
def _pgmpy_score() -> type:
    base: Any = import_extra("pgmpy.structure_score", "network").BaseStructureScore

    class GivenScore(base):
        def __init__(self, local_score: Callable[[int, Sequence[int]], float]) -> None:
            self.local_score = local_score

    return GivenScore
