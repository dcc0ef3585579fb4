"""A fitted network: what is stored, and the risk that it gives. It needs no pgmpy."""

from graphlib import TopologicalSorter
from math import prod
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from vbiopsy.apps.outcomes.network.variables import MAX_VARIABLES, UNKNOWN, Variable, encode
from vbiopsy.core.errors import InputError, as_path, some_of
from vbiopsy.core.settings import Document
from vbiopsy.core.tables import find_column, numbers
from vbiopsy.stats.outcomes.coding import category_key

NETWORK_FILE = "network.json"


class Node(Variable):
    parents: tuple[NonNegativeInt, ...]
    """Positions among the network's nodes."""
    probabilities: tuple[tuple[NonNegativeFloat, ...], ...]
    """A row for each combination of the parents' states, the last parent changing fastest."""
    patients: tuple[NonNegativeInt, ...]
    """How many patients each row rests on."""


class BayesianNetwork(Document):
    """The last node is the outcome. It has no children, and its second state is the event."""

    FORMAT: ClassVar[str] = "vbiopsy Bayesian network"

    nodes: tuple[Node, ...] = Field(min_length=1, max_length=MAX_VARIABLES)
    prevalence: float
    """A risk above it is high, which is the rule with the best Youden's index on the training patients."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for node in self.nodes:
            if any(parent >= len(self.nodes) - 1 for parent in node.parents):
                raise ValueError(f"{node.name} has an impossible parent")
            rows = prod(len(self.nodes[parent].states) for parent in node.parents)
            widths = {*map(len, node.probabilities), len(node.states if node.cuts is None else (0, *node.cuts))}
            if len(node.probabilities) != rows or widths != {len(node.states)}:
                raise ValueError(f"the table of {node.name} does not fit its states and parents")
        TopologicalSorter({child: node.parents for child, node in enumerate(self.nodes)}).prepare()
        return self

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(self.nodes[parent].name, node.name) for node in self.nodes for parent in node.parents]

    def risk(self, table: pd.DataFrame) -> pd.Series:
        """The probability of the event for each row. The table has a column for each variable; cells may be empty."""
        values = [_values(node, table[find_column(table, node.name)]) for node in self.nodes[:-1]]
        return pd.Series(
            self.risk_of_values(np.column_stack([*values, np.zeros(len(table))])), table.index, name="risk"
        )

    def risk_of_values(self, values: np.ndarray) -> np.ndarray:
        """For `Observations.values`, whose outcomes are not looked at. What is unknown is summed over."""
        codes = encode(self.nodes, values)
        codes[:, -1] = UNKNOWN
        tables = [self._table(node) for node in self.nodes]
        parents = codes[:, list(self.nodes[-1].parents)]
        risks = np.full(len(codes), tables[-1][(*parents.T, 1)])
        for row in np.flatnonzero((parents == UNKNOWN).any(axis=1)):
            risks[row] = self._infer(tables, codes[row])
        return risks

    def conditional_table(self, node: Node) -> pd.DataFrame:
        """The parents' states, the number of patients, and the probability of each of the node's states."""
        parents = [self.nodes[parent] for parent in node.parents]
        given = pd.DataFrame(index=[0])
        if parents:
            given = pd.MultiIndex.from_product([one.states for one in parents]).to_frame(index=False)
            given.columns = pd.Index([one.name for one in parents])
        found = pd.DataFrame(node.probabilities, columns=[f"P({state})" for state in node.states])
        return pd.concat([given, pd.Series(node.patients, name="patients"), found], axis=1)

    def _table(self, node: Node) -> np.ndarray:
        return np.reshape(node.probabilities, [len(self.nodes[parent].states) for parent in node.parents] + [-1])

    def _infer(self, tables: list[np.ndarray], codes: np.ndarray) -> float:
        operands: list[object] = []
        for position, (node, table) in enumerate(zip(self.nodes, tables, strict=True)):
            family = [*node.parents, position]
            free = [member for member in family if codes[member] == UNKNOWN]
            if free:
                operands += [table[tuple(slice(None) if one in free else codes[one] for one in family)], free]
        joint = np.einsum(*operands, [len(self.nodes) - 1], optimize="greedy")  # type: ignore[call-overload]
        return float(joint[1] / joint.sum())


def load_network(path: Path | str) -> BayesianNetwork:
    """From network.json, or the results folder that holds it."""
    given = as_path("path", path, f"the path of {NETWORK_FILE}, or of the results that hold it")
    return BayesianNetwork.read(given / NETWORK_FILE if given.is_dir() else given)


def _values(variable: Variable, column: pd.Series) -> np.ndarray:
    if variable.cuts is not None:
        return numbers(column).to_numpy(float)
    positions = {category_key(state): position for position, state in enumerate(variable.states)}
    values = column.astype(object).map(lambda cell: positions.get(category_key(cell), np.nan))
    strange = column[values.isna() & column.notna()].unique()
    if len(strange):
        raise InputError(
            f"column '{column.name}' holds {some_of(strange)}, and the network knows only "
            f"{some_of(variable.states, 12)}; correct those cells, or leave them empty"
        )
    return values.to_numpy(float)
