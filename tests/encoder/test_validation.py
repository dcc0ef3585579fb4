import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support.packs import tiny_pack
from tests.support.studies import evaluated, patients_of, rows_of, study_inputs, validated
from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.report.verdict import answer
from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.folds import assign_folds
from vbiopsy.encoder.novelty import fit_range_guard
from vbiopsy.encoder.settings import ValidationSettings


def folds_of(inputs, seed=0, **settings):
    return assign_folds(patients_of(inputs, **settings), ValidationSettings(**settings), seed)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


def test_changing_a_test_folds_rows_changes_nothing_fitted_in_that_fold(pack):
    inputs = study_inputs(30, 20, 64, site=["a", "b"], mm=np.arange(30))
    rng = np.random.default_rng(0)
    tiles = {name: rng.normal(size=(4, 64)) for name in inputs.radiomics.index}
    inputs = replace(inputs, perturbed=[inputs.radiomics * rng.uniform(0.6, 1.4, (30, 20))], tile_samples=tiles)
    options = {"encoder": {"combat": True, "min_stability": 0.8}, "folds": 3, "size_column": "mm"}
    before = validated(inputs, pack, **options)

    witness, *others = before.biopsies[0].names
    inputs.histology.loc[[witness, *others]] *= -30
    inputs.radiomics.loc[others] *= 1000
    inputs.perturbed[0].loc[others] = inputs.radiomics.loc[others]
    inputs.cohort.loc[others, ["site", "mm"]] = "a", "999"
    tiles.update({name: tiles[name] * 50 for name in others})
    after = validated(inputs, pack, **options)

    row, old, new = inputs.radiomics.index.get_loc(witness), before.biopsies[0], after.biopsies[0]
    assert before.choices["1"] == after.choices["1"]
    assert before.choices["1"].features < 20
    np.testing.assert_equal(vars(old.uncertainty), vars(new.uncertainty))
    for kind in ("features", "scores"):
        for name, values in getattr(before.repeats[0], kind).items():
            np.testing.assert_array_equal(values[row], getattr(after.repeats[0], kind)[name][row], name)
    assert not np.allclose(before.biopsies[1].features, after.biopsies[1].features)


def test_the_seed_alone_decides_and_no_global_state_is_touched():
    inputs, state = study_inputs(), torch.get_rng_state()
    first, again = (validated(one, folds=2) for one in (inputs, rows_of(inputs, slice(None, None, -1))))
    np.testing.assert_array_equal(first.repeats[0].features["encoder"], again.repeats[0].features["encoder"])
    assert (folds_of(inputs, seed=1) != folds_of(inputs)).any()
    assert torch.equal(state, torch.get_rng_state())


def test_stratified_repeats_differ_and_each_spreads_a_rare_group():
    inputs = study_inputs(30, grade=["High", "low", "low", "low", "low", "low"])
    inputs.cohort.iloc[0] = " high"
    folds = folds_of(inputs, repeats=3, stratify="Grade")
    assert [sorted(repeat[::6]) for repeat in folds] == [[1, 2, 3, 4, 5]] * 3
    assert len({tuple(repeat) for repeat in folds}) == 3


def test_one_patient_under_two_names_stays_in_one_fold():
    inputs = study_inputs(40)
    for table in (inputs.radiomics, inputs.histology):
        table.iloc[20:] = table.iloc[:20].to_numpy()
    folds = folds_of(inputs)[0]
    assert folds[:20].tolist() == folds[20:].tolist()


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        (study_inputs(19), {}, "19 patients have both MRI and histology"),
        (study_inputs(), {"folds": 30}, "at most 10"),
        (study_inputs(), {"design": "leave-one-site-out"}, "add a `site` column"),
        (study_inputs(site=["a"]), {"design": "leave-one-site-out"}, "all patients are from a"),
        (study_inputs(site=["a", "b", ""]), {"design": "leave-one-site-out"}, "P0002.* have none"),
        (study_inputs(site=list("aaaaab")), {"design": "leave-one-site-out"}, "leaves 5 patients to train on"),
        (study_inputs(site=np.arange(30)), {"design": "leave-one-site-out"}, "from 30 sites"),
        (study_inputs(grade=[1, 2]), {"stratify": "grde"}, "validation.stratify.*nearest are grade"),
    ],
)
def test_impossible_designs_are_refused(inputs, settings, message):
    with pytest.raises(InputError, match=message):
        folds_of(inputs, **settings)


def test_a_left_out_site_gets_the_constant_from_the_site_baseline():
    inputs = study_inputs(31, site=[*"abc" * 10, "d"])
    result = validated(inputs, design="leave-one-site-out", encoder={"combat": True})
    assert result.folds[0].tolist() == [1, 2, 3] * 10 + [4]
    np.testing.assert_allclose(result.repeats[0].features["site"], result.repeats[0].features["constant"], atol=1e-9)


def test_a_real_link_is_found_with_honest_intervals():
    result = evaluated(study_inputs(250, 60, 12), folds=2, repeats=2)
    assert result.l1_ratio["encoder"].high < 0.9
    assert result.n_significant == 12
    assert 0.87 <= result.coverage <= 0.95
    assert answer(result) == "The MRI told something about the histology."


def test_no_signal_stays_quiet_through_the_generator_too(pack):
    result = evaluated(study_inputs(45, 200, 64, "none"), pack, folds=3)
    assert result.l1_ratio["encoder"].value == pytest.approx(1, abs=0.015)
    assert result.n_significant == 0
    assert answer(result) == "The MRI told nothing detectable about the histology."


@pytest.mark.parametrize(("confounder", "wording"), [("site", "site"), ("size", "tumor size")])
def test_a_link_through_site_or_size_alone_is_exposed(confounder, wording):
    rng = np.random.default_rng(0)
    cause = rng.choice([-1.0, 1.0], 80) if confounder == "site" else rng.normal(size=80)
    inputs = study_inputs(80, link="none", **{confounder: np.exp(cause)})
    radiomics, histology = inputs.radiomics.mul(np.exp(cause), axis=0), inputs.histology.add(0.1 * cause, axis=0)
    size_column = "size" if confounder == "size" else None
    result = evaluated(replace(inputs, radiomics=radiomics, histology=histology), folds=3, size_column=size_column)
    assert (result.n_significant, result.adjusted.n_significant) == (6, 0)
    assert result.l1[confounder].value < result.l1["encoder"].value
    assert answer(result).endswith(f"{wording} may account for it.")


def test_ordinary_patients_are_seldom_out_of_range_and_strange_ones_always():
    rng, flagged = np.random.default_rng(0), []
    table = study_inputs(1000, 200).radiomics
    for _ in range(10):
        training, new = np.split(rng.permutation(table.to_numpy()), [60])
        guard = fit_range_guard(training, rng)
        flagged.append(len(guard.objections(new, table.columns)) / len(new))
    assert np.mean(flagged) < 0.02
    strange = np.vstack([new[:5] * 100, rng.permuted(new, axis=0)[:5], np.full((1, 200), np.nan)])
    objections = guard.objections(strange, table.columns)
    assert len(objections) == 11
    assert "200 of 200 features are missing" in objections[10]
    assert re.search(r"higher than usual \(\S+ here and \S+ in a typical.*lie \d+% further from the", objections[0])


def test_about_one_real_patient_in_a_hundred_is_out_of_range(shared):
    table = read_features(shared / "data/duke-features-clinical/imaging_features.csv.gz").values
    rng, flagged = np.random.default_rng(0), []
    for _ in range(8):
        training, new = np.split(rng.permutation(table.to_numpy()), [100])
        flagged.append(len(fit_range_guard(training, rng).objections(new, table.columns)) / len(new))
    assert 0.003 < np.mean(flagged) < 0.025


def test_real_slide_vectors_find_most_signatures_and_none_once_shuffled(shared):
    slides = read_features(shared / "data/tcga-esca/ctranspath_slide_means.csv.gz").values
    signatures = read_features(shared / "data/tcga-esca/signature_scores.csv.gz").values
    slides = slides.groupby(slides.index.str[:12]).mean()
    names = slides.index.intersection(signatures.index)
    shuffled = signatures.loc[names].set_axis(pd.Index(np.random.default_rng(0).permutation(names)))
    assert evaluated(StudyInputs(slides.loc[names], signatures.loc[names])).n_significant >= 350
    assert evaluated(StudyInputs(slides.loc[names], shuffled)).n_significant == 0
