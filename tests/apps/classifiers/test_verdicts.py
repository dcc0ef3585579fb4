import numpy as np
import pytest

from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.fitting import balanced_subset
from vbiopsy.apps.classifiers.ensemble.settings import ThresholdSettings
from vbiopsy.apps.classifiers.ensemble.verdicts import Rule, fit_rule, judge
from vbiopsy.apps.classifiers.report.ensemble import confusions
from vbiopsy.classifiers.predictions import NO_CALL
from vbiopsy.scoring.targets import Target

TUMOR = (Target(name="tumor", classes=("no", "yes")),)


def cases_of(patients, labels, slides=None):
    slides = slides and np.array(list(slides))
    return Cases.of(np.arange(len(labels)), np.array(list(patients)), slides, np.array(labels, float)[:, None])


def both_classes(probabilities):
    return np.stack([1 - np.array(probabilities), probabilities], axis=-1)


def rule(combine):
    return Rule(combine=combine, tile_thresholds={"tumor": 0.5}, pooled_thresholds={"tumor": 0.5})


def test_one_sure_member_wins_the_average_and_loses_the_vote():
    predictions = both_classes([[0.99, 0.6, 0.2], [0.4, 0.6, 0.1], [0.41, 0.0, 0.3]])
    tiles, patients = judge(rule("average"), TUMOR, predictions, cases_of("aab", [1, 1, 0]))
    assert tiles.scores["tumor"].tolist() == pytest.approx([0.6, 0.4, 0.2])
    assert tiles.called_classes["tumor call"].tolist() == ["yes", "no", "no"]
    assert patients.scores["tumor"].to_dict() == pytest.approx({"a": 0.5, "b": 0.2})

    tiles, patients = judge(rule("vote"), TUMOR, predictions, cases_of("abb", [0, 1, 1]))
    assert tiles.scores["tumor"].tolist() == pytest.approx([1 / 3, 2 / 3, 0])
    assert tiles.called_classes["tumor call"].tolist() == ["no", "yes", "no"]
    assert patients.scores["tumor"].to_dict() == {"a": 0, "b": 0.5}


def test_a_tie_among_classes_goes_to_the_higher_probability():
    targets = (Target(name="subtype", classes=("a", "b", "c")),)
    predictions = np.array([[[0.5, 0.1, 0.4]], [[0.0, 0.1, 0.9]]])
    tiles, _ = judge(
        Rule(combine="vote", tile_thresholds={}, pooled_thresholds={}), targets, predictions, cases_of("a", [1])
    )
    assert tiles.values.tolist() == [[0.5, 0, 0.5]]
    assert dict(confusions([tiles]))["subtype, by tile"].loc["b"].tolist() == [0, 0, 1]


def test_the_patients_threshold_is_on_the_share_of_called_tiles():
    unseen = both_classes([0.9, 0.8, 0.7, 0.1, 0.9, 0.1, 0.1, 0.2])
    fitted = fit_rule("vote", TUMOR, unseen, cases_of("aaaabbbb", [1] * 4 + [0] * 4), ThresholdSettings())
    assert fitted.tile_thresholds == pytest.approx({"tumor": 0.45})
    assert fitted.pooled_thresholds == {"tumor": (0.75 + 0.25) / 2}


def test_tiles_are_pooled_by_slide_only_where_a_patients_slides_differ():
    assert cases_of("aabb", [1, 1, 0, 0], slides="wxyz").unit == "patient"
    assert cases_of("aaaa", [1, 1, 0, 0], slides="xxyy").units.tolist() == list("xxyy")


def test_a_patient_whose_tiles_differ_gets_a_score_but_no_label_or_call():
    cases, unseen = cases_of("aabb", [1, 0, 0, 0]), both_classes([0.9, 0.2, 0.1, 0.3])
    fitted = fit_rule("average", TUMOR, unseen, cases, ThresholdSettings())
    verdicts = judge(fitted, TUMOR, unseen[None], cases)
    assert (verdicts.pooled.calls == NO_CALL).all()
    assert [each.level for each in verdicts.measure()] == ["tile"]


def test_balanced_subsets_are_balanced_and_between_them_use_every_patient():
    patients = np.repeat(np.arange(50), 4)
    classes, folds = (patients < 10).astype(float), patients % 5
    subsets = np.array([balanced_subset(classes, patients, folds, fold, 0) for fold in range(5)])
    for fold, chosen in enumerate(subsets):
        assert np.bincount(classes[chosen].astype(int)).tolist() == [32, 32]
        assert not chosen[folds == fold].any()
    assert (subsets[:, classes == 0].sum(axis=0) == 1).all()
