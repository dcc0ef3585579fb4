import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import vbiopsy
from tests.support.packs import tiny_pack
from vbiopsy import Encoder, InputError
from vbiopsy.simulate.tables import simulate_tables


@parametrize_with_checks([Encoder()])
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    check(estimator)


def test_scikit_learns_check_of_column_names():
    check_dataframe_column_names_consistency("Encoder", Encoder())


@pytest.mark.parametrize(("link", "low", "high"), [("linear", 0, 0.8), ("none", 0.97, 1.1)])
def test_cross_val_predict_beats_the_mean_only_where_there_is_a_link(link, low, high):
    tables = simulate_tables(120, 40, 5, link)
    radiomics, histology = tables.radiomics.mask(np.eye(120, 40, dtype=bool)), tables.histology
    persons = np.arange(120) // 2
    predicted = cross_val_predict(Encoder(), radiomics, histology, cv=GroupKFold(3), groups=persons)
    error = np.abs(predicted - histology.to_numpy()).mean() / (histology - histology.mean()).abs().to_numpy().mean()
    assert low < error < high


@pytest.mark.parametrize("with_pack", [False, True])
def test_it_is_the_encoder_that_the_command_fits_whatever_the_order_of_the_rows(with_pack, tmp_path):
    tables = simulate_tables(44, 12, 64, "nonlinear")
    radiomics, histology = tables.radiomics, tables.histology[:40]
    pack = tiny_pack(tmp_path / "pack").folder if with_pack else None
    config = vbiopsy.Config(encoder={"mosaic_tiles": 1}, validation={"extra_tiles": 0})
    study = vbiopsy.crossval(radiomics, histology, pack=pack, folds=2, seed=3, extrapolate=True, config=config)
    encoder = Encoder(pack=pack, random_state=3).fit(radiomics[:40][::-1], histology[::-1])
    np.testing.assert_allclose(encoder.predict(radiomics[40:]), study.features[40:], rtol=1e-5, atol=1e-7)


def test_a_persons_second_row_is_no_evidence_when_groups_say_so():
    tables = simulate_tables(30, 60, 4, "none")
    radiomics, histology = (np.repeat(table.to_numpy(), 2, axis=0) for table in (tables.radiomics, tables.histology))
    apart = Encoder().fit(radiomics, histology).choices_
    together = Encoder().fit(radiomics, histology, groups=np.arange(60) // 2).choices_
    assert together.patients == 30
    assert together.ridge_penalty > 100 * apart.ridge_penalty


def test_what_would_go_wrong_silently_is_refused():
    tables = simulate_tables(20, 5, 2)
    radiomics, histology = tables.radiomics, tables.histology
    with pytest.raises(InputError, match="same patients in the same order"):
        Encoder().fit(radiomics, histology[::-1])
    with pytest.raises(InputError, match=r"X has columns of text \(patient\)"):
        Encoder().fit(radiomics.reset_index(), histology.to_numpy())
    with pytest.raises(InputError, match=r"X got 'mri\.csv'; give a DataFrame or an array"):
        Encoder().fit("mri.csv", histology)
    with pytest.raises(InputError, match=r"recipe: .*'tuned' or 'paper', got 'best'"):
        Encoder(recipe="best").fit(radiomics, histology)
    with pytest.raises(InputError, match="y is wholly missing in row 19"):
        Encoder().fit(radiomics, pd.concat([histology[:19], histology[19:] * np.nan]))
