from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support.studies import studied, study_inputs, validated
from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.encoder.evaluation import evaluate
from vbiopsy.encoder.model import load_model


def noise_twice(mri_shift, slide_shift, stated=False):
    rng, persons = np.random.default_rng(0), [f"P{number:02}" for number in range(40)]
    names = [f"{person}_{visit}" for person in persons for visit in "ab"]
    tables = [
        pd.DataFrame(rng.normal(size=(40, width)).repeat(2, 0) + shift * rng.normal(size=(80, width)), names)
        for width, shift in ((100, mri_shift), (10, slide_shift))
    ]
    cohort = pd.DataFrame({"person": np.repeat(persons, 2)} if stated else {}, names)
    return StudyInputs(*(table.add_prefix("c") for table in tables), cohort)


@pytest.mark.parametrize("twice", [(0.3, 0), (0, 0.3), (0.3, 0.3, True)], ids=["slide", "MRI", "person"])
def test_noise_stays_noise_when_everyone_is_present_twice(twice):
    inputs = noise_twice(*twice)
    validation = validated(inputs, folds=2)
    result = evaluate(validation, list(inputs.histology), 0.05, 0)
    folds = validation.folds[0]
    assert folds[::2].tolist() == folds[1::2].tolist()
    assert (result.n_patients, result.n_significant) == (40, 0)
    assert result.l1_ratio["ridge"].value == pytest.approx(1, abs=0.03)

    pairs = pd.DataFrame({"x": validation.repeats[0].scores["virtual"][:, 0], "y": validation.real_scores[:, 0]})
    means = pairs.groupby(np.arange(80) // 2).mean()
    centered = means - means.groupby(folds[::2]).transform("mean")
    r, margin = centered["x"].corr(centered["y"]), stats.norm.ppf(0.975) * np.sqrt(2 / (40 - 2 - 2))
    np.testing.assert_allclose(result.agreement.loc[0, ["r", "ci_high"]].tolist(), [r, np.tanh(np.arctanh(r) + margin)])


def test_a_second_mri_without_a_slide_gets_its_persons_fold_and_close_rows_are_named(tmp_path):
    inputs = study_inputs(30, 60)
    inputs.radiomics.loc["P0011"] = inputs.radiomics.loc["P0010"] * 1.001
    inputs = replace(inputs, histology=inputs.histology[:28], persons=[pd.Series({"P0000": "x", "P0029": "x"})])
    result = studied(inputs, tmp_path / "fit", extrapolate=True)
    assert (result.folds["P0029"], result.folds["P0028"]) == (result.folds["P0000"], "final")
    assert "close in their radiomics: P0010 and P0011" in " ".join(result.account.notes)

    inputs.radiomics.loc["P0028"] *= 1000
    studied(inputs, tmp_path / "apply", model=load_model(tmp_path / "fit"), extrapolate=True)
    flags = pd.read_csv(tmp_path / "apply/folds.csv", index_col=0)
    assert list(flags.index[~flags["trained_the_model"]]) == ["P0028"]
    assert flags.at["P0028", "extrapolated"]
