from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from vbiopsy.scoring.scorers import load_scorers

HELD_OUT = Path(__file__).parents[2] / "pipelines/pancancer/held_out.csv"


def test_even_a_few_tiles_tell_tumor_in_other_patients(out):
    tiles = pd.read_csv(out / "training_tiles.csv")
    assert roc_auc_score(tiles["kind"] == "tumor", tiles["probability"]) > 0.65
    assert load_scorers(out / "pancancer/tumor").names == ("tumor",)


def test_no_held_out_patient_is_learned_from(out, starter_held_out):
    learned_from = set(pd.read_csv(out / "training_tiles.csv")["patient"])
    assert len(learned_from) > 30
    assert not learned_from & {*pd.read_csv(HELD_OUT)["patient"], *starter_held_out}
