"""`vbiopsy network`: a Bayesian network of any scores, clinical factors and a yes-or-no outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.outcomes.network import report as page
from vbiopsy.apps.outcomes.network.drawing import network_figure
from vbiopsy.apps.outcomes.network.fitting import Learner, edge_table
from vbiopsy.apps.outcomes.network.inputs import Joined, NetworkColumns, join_tables, spelled_as
from vbiopsy.apps.outcomes.network.model import NETWORK_FILE, BayesianNetwork
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.network.validation import NetworkValidation, is_high, require_enough, validate
from vbiopsy.apps.outcomes.network.variables import UNKNOWN, Observations, encode
from vbiopsy.apps.outcomes.origin import origin_line, origin_meanings
from vbiopsy.core.settings import checked_options
from vbiopsy.report.accuracy import accuracy_columns, estimate_columns
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.report.saving import save_figure
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.status import Status, write_status
from vbiopsy.stats.pairwise import pairwise_fisher

Names = str | Sequence[str]
_DRAWINGS = ("network.png", "network.svg")
_TABLES = ("risks.csv", "edges.csv", "probabilities.csv", "performance.csv", "auroc.csv", "pairs.csv", "status.csv")


@dataclass(frozen=True)
class NetworkResult:
    folder: Path
    network: BayesianNetwork
    validation: NetworkValidation
    risks: pd.DataFrame
    edges: pd.DataFrame
    pairs: pd.DataFrame
    sections: tuple[Section, ...]
    headline: str
    failures: tuple[str, ...] = ()
    """Always empty: a missing value stops nobody."""


@command
def bayesian_network(
    scores: Path | str,
    *,
    clinical: Path | str,
    event: str,
    out: Path | str,
    factors: Names = (),
    categorical: Names = (),
    use_scores: Names = (),
    event_values: Names = (),
    negative_values: Mapping[str, Sequence[str]] | None = None,
    missing_values: Mapping[str, Sequence[str]] | None = None,
    time: Names = (),
    follow_up: Names = (),
    start: str | None = None,
    end: Names = (),
    blank_values: Mapping[str, object] | None = None,
    id_column: str | None = None,
    seed: int | None = None,
    **settings: object,
) -> NetworkResult:
    """Learn, validate and draw the network. `settings` are fields of `NetworkSettings`, such as `roots=["age"]`."""
    lists = {"factors": factors, "categorical": categorical, "use_scores": use_scores, "event_values": event_values}
    lists |= {"time": time, "follow_up": follow_up, "end": end}
    listed = {key: [names] if isinstance(names, str) else names for key, names in lists.items()}
    columns = checked_options(
        NetworkColumns,
        "network",
        event=event,
        negative_values=negative_values,
        missing_values=missing_values,
        blank_values=blank_values,
        start=start,
        id_column=id_column,
        **listed,
    )
    chosen, seed = checked_options(NetworkSettings, "network", **settings), resolve_config(seed=seed).seed
    joined = join_tables(Path(scores), Path(clinical), columns, list(chosen.cuts))
    chosen, known = spelled_as(joined.table, chosen), joined.table.iloc[:, -1].notna().to_numpy()
    everyone = Observations.of(joined.table, chosen)
    patients = everyone.rows(known)
    require_enough(patients)
    learner = Learner(patients.names, chosen, seed)

    with ResultsFolder(out, "network") as folder:
        for name in (*_TABLES, NETWORK_FILE, *_DRAWINGS):
            folder.check(name)
        network, validation = learner.fit(patients), validate(patients, learner, joined.scores)
        risks, edges = _risks(network, validation, everyone, joined, known), edge_table(network, patients, chosen)
        states = pd.DataFrame(encode(network.nodes, patients.values), columns=patients.names).iloc[:, :-1]
        pairs = pairwise_fisher(states.where(states != UNKNOWN), chosen.fdr, seed)
        performance = pd.DataFrame([accuracy_columns(validation.auroc, validation.accuracy)])
        tables = risks, edges, _probabilities(network), performance, _aurocs(validation), pairs
        for name, table in zip(_TABLES, tables, strict=False):
            folder.write_table(name, table)
        write_config(folder, resolve_config(seed=seed), columns, chosen)
        write_status(folder, _statuses(joined))
        network.write(folder.claim(NETWORK_FILE))
        figure = network_figure(network, edges, joined.scores)
        for name in _DRAWINGS:
            save_figure(figure, folder.claim(name))

        headline, groups = page.network_headline(network, validation), []
        if joined.time is not None:
            groups = [page.risk_groups_section(validation.high_risk, joined.time.to_numpy()[known], patients.event)]
        meanings = origin_meanings(Path(scores))
        meanings = meanings[meanings["score"].isin(joined.scores)]
        sections = (
            page.structure_section(network, figure, edges, headline),
            page.validation_section(validation, performance),
            *groups,
            *([page.pairs_section(pairs, chosen.fdr)] if len(pairs) else []),
            *([meanings_section(meanings)] if len(meanings) else []),
            page.methods_section(chosen, [*joined.notes, _counts(joined, known), f"Seed {seed}."]),
        )
        notices: list[Text | str] = [*origin_line(Path(scores)), *joined.notices]
        folder.write_text("report.html", render_page("Bayesian network", sections, notices))
    headline = "\n".join([headline, *joined.notices, *joined.notes])
    return NetworkResult(folder.path, network, validation, risks, edges, pairs, sections, headline)


def _risks(
    network: BayesianNetwork, validation: NetworkValidation, everyone: Observations, joined: Joined, known: np.ndarray
) -> pd.DataFrame:
    """Leave-one-out for those with an outcome, and the final network's for the rest."""
    risk = network.risk_of_values(everyone.values)
    high = is_high(risk, network)
    risk[known], high[known] = validation.risk, validation.high_risk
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
