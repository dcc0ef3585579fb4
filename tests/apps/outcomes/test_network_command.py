import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.networks import planted_patients
from vbiopsy import InputError, bayesian_network, load_network
from vbiopsy.apps.outcomes.network.fitting import Learner
from vbiopsy.apps.outcomes.network.model import BayesianNetwork
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.network.variables import Observations

FIT_OFFLINE = """
import sys
def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo", "socket.sendto"), event
sys.addaudithook(refuse)
from tests.support.networks import planted_patients
from vbiopsy.apps.outcomes.network.fitting import Learner, NetworkSettings, Observations
patients = Observations.of(planted_patients(200, 0), NetworkSettings())
print(Learner(patients.names, NetworkSettings(), 0).fit(patients).model_dump_json(ensure_ascii=True))
"""


@pytest.fixture
def tables(tmp_path):
    table = planted_patients(120, 0)
    table[["score"]].iloc[1:].to_csv(tmp_path / "scores.csv")
    clinical = table.drop(columns=["score", "noise"]).rename(columns={"age": "Age $1 <b>"})
    clinical.iloc[1, -1], clinical.iloc[2:9, 1] = np.nan, np.nan
    clinical.assign(months=np.arange(120) % 37 + 1).iloc[::-1].to_csv(tmp_path / "clinical.csv", sep=";")
    return tmp_path / "scores.csv", tmp_path / "clinical.csv"


def test_the_command_joins_validates_and_draws(tables, tmp_path):
    out, age = tmp_path / "out", "age $1 <b>"
    ran = vbiopsy(
        *("network", tables[0], "--clinical", tables[1], "--event", "Event", "--out", out, "--time", "months"),
        *("--factor", age, "--factor", "grade", "--cut", f"{age}=50", "--root", age, "--require", f"{age} -> event"),
    )
    assert ran.status == 0, ran.output
    network = load_network(out)
    assert {("score", "event"), ("Age $1 <b>", "event")} <= set(network.edges)
    assert [node.states for node in network.nodes[:2]] == [("≤ 50", "> 50"), ("0", "1", "2")]

    risks = pd.read_csv(out / "risks.csv", dtype={"patient": str}).set_index("patient")
    assert len(risks) == risks["risk"].count() == 119
    patient = planted_patients(120, 0).loc[["0001"]].rename(columns={"age": age})
    assert risks["risk"]["0001"] == pytest.approx(network.risk(patient).item())
    assert pd.read_csv(out / "auroc.csv").set_index("model")["auroc_low"]["gain from the scores"] > 0
    assert "0000,ok,,not used: no score in scores.csv" in (out / "status.csv").read_text()
    page = (out / "report.html").read_text()
    assert "Kaplan-Meier curves of the 118 patients" in page
    assert "Age $1 &lt;b&gt;" in page
    assert (out / "network.svg").stat().st_size > 1000
    with pytest.raises(InputError, match="holds 7, and the network knows only 0, 1, 2"):
        network.risk(patient.assign(grade=7))

    again = bayesian_network(tables[0], clinical=tables[1], out=tmp_path / "again", config=out / "config.yaml")
    for name in ("risks.csv", "edges.csv", "config.yaml"):
        assert (again.folder / name).read_text() == (out / name).read_text()


def test_a_score_that_failed_its_cross_validation_is_marked(tables, tmp_path):
    (tmp_path / "score_status.csv").write_text("score,passed_crossval\nscore,False\n")
    result = bayesian_network(tables[0], clinical=tables[1], event="event", out=tmp_path / "out")
    assert "to score †." in result.headline
    assert "† failed cross-validation" in result.headline
    assert "† failed cross-validation" in (result.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--root", "stage"], "'stage' is not one of the network's variables (score, event)"),
        (["--forbid", "score"], "write the parent and the child in quotes"),
        (["--factor", "event"], "event is named twice"),
        (["--cut", "score=high"], "got 'high'"),
        (["--categorical", "months"], "'months' has 37 states"),
    ],
)
def test_bad_options_are_explained(tables, tmp_path, options, message):
    ran = vbiopsy("network", tables[0], "--clinical", tables[1], "--event", "event", "--out", tmp_path / "o", *options)
    assert ran.status == 2
    assert message in ran.output


def test_of_many_scores_none_is_picked_by_the_outcome(tables, tmp_path):
    pd.read_csv(tables[0], dtype=str).assign(**dict.fromkeys("abcdefg", 1.5)).to_csv(tables[0], index=False)
    with pytest.raises(InputError, match=r"has 8 scores .* name those for the network with --score"):
        bayesian_network(tables[0], clinical=tables[1], event="event", out=tmp_path / "out")


def test_the_network_is_the_same_under_another_hash_seed_and_opens_no_connection(pytestconfig):
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, "-c", FIT_OFFLINE], env=environment, cwd=pytestconfig.rootpath)
    patients = Observations.of(planted_patients(200, 0), NetworkSettings())
    here = Learner(patients.names, NetworkSettings(), 0).fit(patients)
    assert len(here.edges) >= 5
    assert BayesianNetwork.model_validate_json(printed) == here


def test_duke_recurrences(shared, tmp_path):
    duke = shared / "data" / "duke-features-clinical"
    result = bayesian_network(
        duke / "imaging_features.csv.gz",
        clinical=duke / "clinical.csv",
        event="Recurrence event(s)",
        use_scores="Volume_cu_mm_Tumor",
        factors=["ER", "PR"],
        out=tmp_path,
    )
    assert result.risks["outcome"].value_counts().to_dict() == {"no": 832, "yes": 87}
    assert result.risks["risk"].between(0.01, 0.5).all()
    assert set(result.edges.loc[0, ["parent", "child"]]) == {"ER", "PR"}
