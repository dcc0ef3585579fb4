"""`vbiopsy network`: a Bayesian network of any scores, clinical factors and a yes-or-no outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.outcomes.given import failed_scores
from vbiopsy.apps.outcomes.network import report as page
from vbiopsy.apps.outcomes.network.drawing import network_figure
from vbiopsy.apps.outcomes.network.fitting import Learner, edge_table
from vbiopsy.apps.outcomes.network.inputs import Joined, join_tables, spelled_as
from vbiopsy.apps.outcomes.network.model import NETWORK_FILE, BayesianNetwork
from vbiopsy.apps.outcomes.network.validation import NetworkValidation, is_high, require_enough, validate
from vbiopsy.apps.outcomes.network.variables import UNKNOWN, Observations, encode
from vbiopsy.apps.outcomes.options import NetworkOptions
from vbiopsy.apps.outcomes.origin import origin_line
from vbiopsy.report.accuracy import accuracy_columns, estimate_columns
from vbiopsy.report.manuscript.wording import PLAIN
from vbiopsy.report.meanings import failed_note, meanings_section
from vbiopsy.report.page import Section
from vbiopsy.report.saving import save_figure
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status
from vbiopsy.stats.pairwise import pairwise_fisher

_DRAWINGS = ("network.png", "network.svg")
_TABLES = ("risks.csv", "edges.csv", "probabilities.csv", "performance.csv", "auroc.csv", "pairs.csv")


@dataclass(frozen=True, eq=False)
class NetworkResult(Result):
    """It has no failures: a missing value stops nobody."""

    network: BayesianNetwork
    validation: NetworkValidation
    risks: pd.DataFrame
    edges: pd.DataFrame
    pairs: pd.DataFrame
    sections: tuple[Section, ...]


@command
def bayesian_network(options: NetworkOptions) -> NetworkResult:
    joined = join_tables(options)
    chosen = spelled_as(joined.table, options.network)
    known = joined.table.iloc[:, -1].notna().to_numpy()
    everyone = Observations.of(joined.table, chosen)
    patients = everyone.rows(known)
    require_enough(patients)
    learner = Learner(patients.names, chosen, options.seed)
    wording = PLAIN.with_failed(failed_scores(options.scores) & set(joined.scores))

    with Results(options, *_TABLES, NETWORK_FILE, *_DRAWINGS) as folder:
        folder.settle(chosen)
        network = learner.fit(patients)
        validation = validate(patients, learner, joined.scores)
        risks = _risks(network, validation, everyone, joined, known)
        edges = edge_table(network, patients, chosen)
        states = pd.DataFrame(encode(network.nodes, patients.values), columns=patients.names).iloc[:, :-1]
        pairs = pairwise_fisher(states.where(states != UNKNOWN), chosen.fdr, options.seed)
        performance = pd.DataFrame([accuracy_columns(validation.auroc, validation.accuracy)])
        tables = risks, edges, _probabilities(network), performance, _aurocs(validation), pairs
        for name, table in zip(_TABLES, tables, strict=True):
            folder.write_table(name, table)
        network.write(folder.claim(NETWORK_FILE))
        figure = network_figure(network, edges, joined.scores, wording.failed)
        for name in _DRAWINGS:
            save_figure(figure, folder.claim(name))

        headline = page.network_headline(network, validation, wording)
        groups = []
        if joined.time is not None:
            groups = [page.risk_groups_section(validation.high_risk, joined.time.to_numpy()[known], patients.event)]
        sections = (
            page.structure_section(network, figure, edges, headline, failed_note(wording.scores(joined.scores))),
            page.validation_section(validation, performance, wording),
            *groups,
            *([page.pairs_section(pairs, chosen.fdr)] if len(pairs) else []),
            *([meanings_section(joined.meanings, wording)] if len(joined.meanings) else []),
            page.methods_section(chosen, [*joined.notes, _counts(joined, known), f"Seed {options.seed}."]),
        )
        folder.finish("Bayesian network", sections, [*origin_line(options.scores), *joined.notices], _statuses(joined))
    headline = "\n".join([headline, *(note.text for note in failed_note([headline])), *joined.notices, *joined.notes])
    return NetworkResult(folder.path, headline, (), network, validation, risks, edges, pairs, sections)


def _risks(
    network: BayesianNetwork, validation: NetworkValidation, everyone: Observations, joined: Joined, known: np.ndarray
) -> pd.DataFrame:
    """Leave-one-out for those with an outcome, and the final network's for the rest."""
    risk = network.risk_of_values(everyone.values)
    high = is_high(risk, network)
    risk[known] = validation.risk
    high[known] = validation.high_risk
    outcome = joined.table.iloc[:, -1].to_numpy()
    return pd.DataFrame({"patient": joined.table.index, "risk": risk, "high_risk": high, "outcome": outcome})


def _probabilities(network: BayesianNetwork) -> pd.DataFrame:
    rows = []
    for node in network.nodes:
        table = network.conditional_table(node).iloc[:, : len(node.parents)]
        for (_, states), count, row in zip(table.iterrows(), node.patients, node.probabilities, strict=True):
            given = "; ".join(f"{name}: {state}" for name, state in states.items())
            rows += [(node.name, given, count, *cell) for cell in zip(node.states, row, strict=True)]
    return pd.DataFrame(rows, columns=["variable", "given", "patients", "state", "probability"])


def _aurocs(validation: NetworkValidation) -> pd.DataFrame:
    models = {"network": validation.auroc, "without the scores": validation.without_scores}
    models |= {"gain from the scores": validation.gain_from_scores}
    models |= {f"{name} alone": estimate for name, estimate in validation.alone.items()}
    return pd.DataFrame([{"model": name} | estimate_columns("auroc", estimate) for name, estimate in models.items()])


def _statuses(joined: Joined) -> list[Status]:
    gaps = joined.table.isna()
    lacking = {patient: ", ".join(gaps.columns[row]) for patient, row in zip(gaps.index, gaps.to_numpy(), strict=True)}
    statuses = [Status(patient, message=names and f"unknown: {names}") for patient, names in lacking.items()]
    return statuses + [Status(patient, message=f"not used: {why}") for patient, why in joined.left_out.items()]


def _counts(joined: Joined, known: np.ndarray) -> str:
    return (
        f"{len(known)} patients are in both tables; {len(joined.left_out)} rows are in only one, or repeat a person. "
        f"{known.sum()} patients have an outcome, "
        f"and {len(joined.table.dropna())} of those have every value; status.csv tells who lacks what."
    )
