import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.structure_score import AIC
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tests.support.networks import PLANTED, planted_patients
from vbiopsy.apps.outcomes.network.drawing import BOX_WIDTH, lay_out
from vbiopsy.apps.outcomes.network.fitting import Learner, edge_table
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.network.structure import Scores
from vbiopsy.apps.outcomes.network.validation import leave_one_out, require_enough, validate
from vbiopsy.apps.outcomes.network.variables import Observations, Variable, encode
from vbiopsy.core.errors import InputError
from vbiopsy.stats.pairwise import pairwise_fisher


def prepared(table, **given):
    settings = NetworkSettings(**{"restarts": 2} | given)
    patients = Observations.of(table, settings)
    return patients, Learner(patients.names, settings, seed=0)


def fitted(table, **given):
    patients, learner = prepared(table, **given)
    return learner.fit(patients)


@pytest.mark.parametrize("seed", range(5))
def test_the_strong_edges_are_the_planted_ones(seed):
    table = planted_patients(1000, seed)
    table = table[[*np.random.default_rng(seed).permutation(table.columns[:-1]), "event"]]
    patients, learner = prepared(table, roots=["age"], cuts={"age": [50]}, restarts=8)
    edges = edge_table(learner.fit(patients), patients, learner.settings)
    strong = edges[edges["strong"]]
    assert set(zip(strong["parent"], strong["child"], strict=True)) == PLANTED


def test_the_score_is_pgmpys_aic():
    codes = np.random.default_rng(0).integers(0, (2, 3, 4), (50, 3))
    theirs = AIC(pd.DataFrame(codes, columns=list("abc")).astype("category"))
    assert Scores(codes).aic(2, (0, 1)) == pytest.approx(theirs.local_score("c", ("a", "b")))
    assert Scores(codes).aic(1, ()) == pytest.approx(theirs.local_score("b", ()))


def test_risks_with_unknown_values_are_those_of_pgmpys_inference():
    table = planted_patients(600, 0)
    network = fitted(table)
    model = DiscreteBayesianNetwork(network.edges)
    model.add_nodes_from(table.columns)
    for node in network.nodes:
        parents = [network.nodes[parent] for parent in node.parents]
        given = [parent.name for parent in parents], [len(parent.states) for parent in parents]
        model.add_cpds(TabularCPD(node.name, len(node.states), np.transpose(node.probabilities), *given))
    gappy = table.head(15).mask(np.random.default_rng(0).random((15, 7)) < 0.4)
    codes = encode(network.nodes, Observations.of(table, NetworkSettings()).values[:15])
    for row, risk in enumerate(network.risk(gappy)):
        known = {name: codes[row, at] for at, name in enumerate(table.columns[:-1]) if gappy.notna().iloc[row, at]}
        assert risk == pytest.approx(VariableElimination(model).query(["event"], known, show_progress=False).values[1])


def test_rules_outweigh_the_data():
    rules = {"require": [("noise", "event"), ("size", "grade")], "forbid": [("score", "event")], "roots": ["nodes"]}
    edges = fitted(planted_patients(1000, 0), **rules).edges
    assert set(rules["require"]) <= set(edges)
    assert ("score", "event") not in edges
    assert not [edge for edge in edges if edge[1] == "nodes" or edge[0] == "event"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"require": [("age", "grade"), ("grade", "age")]}, "make a cycle"),
        ({"require": [("event", "age")]}, "event -> age is required, but"),
        ({"require": [("size", "age")], "roots": ["age"]}, "size -> age is required, but"),
        ({"require": [("age", "event"), ("size", "event")], "max_parents": 1}, "over 1 edges are required into event"),
        ({"cuts": {"size": [2]}}, "'size' holds categories"),
    ],
)
def test_impossible_rules_are_refused(rules, message):
    with pytest.raises(InputError, match=message):
        prepared(planted_patients(50, 0), **rules)


def test_leave_one_out_equals_a_whole_new_fit_without_the_patient():
    table = planted_patients(41, 3)[["age", "grade", "score", "event"]]
    table.iloc[::8, 0], table.iloc[1::8, 2] = np.nan, np.nan
    risks, _ = leave_one_out(*prepared(table, restarts=0))
    networks = [fitted(table.drop(patient), restarts=0) for patient in table.index]
    assert risks == pytest.approx([one.risk(table.iloc[[row]]).item() for row, one in enumerate(networks)])
    assert len({one.nodes[2].cuts for one in networks}) > 1
    assert len({tuple(one.edges) for one in networks}) > 1


def test_a_useless_network_scores_a_half_where_pooled_leave_one_out_scores_nothing():
    table = pd.DataFrame({"score": np.arange(60.0), "event": pd.Categorical(np.arange(60) % 3 == 0)})
    validation = validate(*prepared(table), ["score"])
    assert validation.pooled_auroc == 0
    assert validation.auroc.value == pytest.approx(0.5, abs=0.02)
    assert not validation.high_risk.any()


def test_a_column_that_is_mostly_empty_is_named():
    table = planted_patients(80, 0)
    table.iloc[6:, 4] = np.nan
    with pytest.raises(InputError, match="leave out 'noise', which 74 lack"):
        require_enough(prepared(table)[0])


def test_a_value_on_a_cut_goes_below_and_a_common_top_value_keeps_its_own_state():
    assert Variable.cut_at("age", [50]).codes(np.array([50, 50.1, np.nan])).tolist() == [0, 1, -1]
    assert Variable.cut_at("days", [-19250.5, 0.25]).states == ("≤ -19250", "-19250 to 0.25", "> 0.25")
    patients = Observations.of(pd.DataFrame({"share": [0.2, 0.7, 1, 1, 1, 1]}), NetworkSettings())
    assert patients.discretized(2)[0].cuts == (0.7,)


def test_pairs_are_fishers_tests_on_the_rows_that_have_both():
    table = planted_patients(80, 0)[["size", "nodes", "event"]].assign(same="x")
    table.iloc[:9, 0] = np.nan
    tests = pairwise_fisher(table, 0.1).dropna()
    expected = [
        stats.fisher_exact(pd.crosstab(table[a], table[b])).pvalue for a, b in tests[["first", "second"]].values
    ]
    assert tests["p"].tolist() == pytest.approx(expected)
    assert tests["q"].tolist() == pytest.approx(multipletests(expected, method="fdr_bh")[1])
    assert sorted(tests["n"]) == [71, 71, 80]


def test_edges_run_down_and_never_behind_a_box():
    random = np.random.default_rng(0)
    parents = [np.flatnonzero(random.random(child) < 0.3).tolist() for child in range(12)]
    layout = lay_out(parents)
    assert all((np.diff(layout.layer[route]) == 1).all() for route in layout.routes.values())
    for box in range(12):
        beside = (layout.layer == layout.layer[box]) & (np.arange(len(layout.x)) != box)
        assert (np.abs(layout.x[beside] - layout.x[box]) > BOX_WIDTH / 2).all()
