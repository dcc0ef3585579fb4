import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.support.classifiers import as_labels
from vbiopsy.apps.generator.evaluation.judges import measure_consistency
from vbiopsy.classifiers.performance import measure_patients_and_tiles
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.stats.precision import average_precision

RANDOM = np.random.default_rng(0)
PATIENTS = np.arange(30).repeat(3)
TRUTH = PATIENTS % 3 == 0
SCORES, NOISE = TRUTH + RANDOM.normal(size=90), RANDOM.normal(size=90)


def predictions(scores, labels=TRUTH, folds=0 * PATIENTS):
    return Predictions.of_tiles(pd.DataFrame({"label": scores}), as_labels(labels), PATIENTS, folds)


def means(values):
    return values.reshape(30, 3).mean(1)


def test_average_precision_is_scikit_learns_with_ties_too():
    tied = SCORES.round()
    assert average_precision(tied, TRUTH).value == pytest.approx(average_precision_score(TRUTH, tied))


def test_its_interval_counts_patients_and_is_never_a_point():
    scores, truth, patients = SCORES.repeat(10), TRUTH.repeat(10), np.arange(90).repeat(10)
    by_tile, by_patient = average_precision(scores, truth), average_precision(scores, truth, patients)
    assert by_patient.high - by_patient.low > 2.5 * (by_tile.high - by_tile.low)
    assert average_precision(np.arange(10), np.arange(10) > 6).low < 0.5


def test_patients_are_judged_by_the_mean_of_their_tiles():
    patient, tile = measure_patients_and_tiles(predictions(SCORES))
    assert patient.auroc.value == pytest.approx(roc_auc_score(TRUTH[::3], means(SCORES)))
    assert patient.ap.value == pytest.approx(average_precision_score(TRUTH[::3], means(SCORES)))
    assert tile.auroc.value == pytest.approx(roc_auc_score(TRUTH, SCORES))


def test_labels_never_decide_which_tiles_are_averaged():
    one_mixed, many_mixed = TRUTH ^ (np.arange(90) == 0), np.arange(90) % 2 == 0
    rest, _ = measure_patients_and_tiles(predictions(SCORES, one_mixed))
    assert rest.auroc.value == pytest.approx(roc_auc_score(TRUTH[3::3], means(SCORES)[1:]))
    assert [each.level for each in measure_patients_and_tiles(predictions(SCORES, many_mixed))] == ["tile"]
    (row,) = measure_consistency("all", predictions(SCORES, many_mixed), predictions(NOISE, many_mixed))
    assert (row.real.level, row.real.auroc.value) == ("tile", pytest.approx(roc_auc_score(many_mixed, SCORES)))


def test_real_and_redrawn_scores_are_correlated_by_patient_and_with_a_number():
    expression = pd.DataFrame({"label": means(SCORES + NOISE[::-1]).repeat(3)})
    (row,) = measure_consistency("all", predictions(SCORES, expression), predictions(SCORES + NOISE, expression))
    expected = pearsonr(means(SCORES), means(SCORES + NOISE))
    assert (row.r.value, row.r.low, row.r.high) == pytest.approx((expected.statistic, *expected.confidence_interval()))
    assert row.redrawn.r.value == pytest.approx(pearsonr(expression.label[::3], means(SCORES + NOISE)).statistic)


def test_an_offset_between_fold_models_is_no_agreement():
    folds = PATIENTS % 2 + 1
    (row,) = measure_consistency("all", *(predictions(each + 9 * folds, folds=folds) for each in (SCORES, NOISE)))
    assert row.r.low < 0 < row.r.high
