from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from tests.support.packs import tiny_pack
from tests.support.studies import patients_of, study_inputs
from vbiopsy.core.errors import InputError
from vbiopsy.encoder.fit import fit_encoder
from vbiopsy.encoder.paper_recipe import train_as_published
from vbiopsy.encoder.preprocessing import usable_columns
from vbiopsy.encoder.ridge import fit_reduction, fit_ridge
from vbiopsy.encoder.scaling import fit_scaler, natural_scaling
from vbiopsy.encoder.settings import EncoderSettings


def fitted(patients, pack=None, **settings):
    return fit_encoder(patients, EncoderSettings(**settings), pack, np.random.default_rng(0))


def split(inputs, training):
    patients = patients_of(inputs)
    return patients.take(np.arange(training)), patients.take(np.arange(training, len(patients)))


def l1(predicted, patients):
    return np.abs(predicted - patients.histology).mean()


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.mark.parametrize("columns", [5, 80])
def test_ridge_and_its_leave_one_out_equal_scikit_learns(columns):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(30, 3)) @ rng.normal(size=(3, columns)) + rng.normal(size=(30, columns))
    targets = inputs[:25, :3] + rng.normal(size=(25, 3))
    reduction, components = fit_reduction(inputs[:25])
    ridge = fit_ridge(components, targets, np.arange(25))
    reference = Ridge(ridge.penalty).fit(inputs[:25], targets)
    np.testing.assert_allclose(ridge.predict(reduction.apply(inputs[25:])), reference.predict(inputs[25:]), atol=1e-6)
    np.testing.assert_allclose(
        ridge.left_out, cross_val_predict(reference, inputs[:25], targets, cv=LeaveOneOut()), atol=1e-4
    )


@pytest.mark.parametrize("columns", [5, 80])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_ridge_leaves_out_whole_persons_as_scikit_learn_does(columns, noise):
    rng = np.random.default_rng(0)
    persons = rng.permutation(np.repeat(np.arange(15), [1, 2, 3] * 5))
    inputs = (rng.normal(size=(15, 3)) @ rng.normal(size=(3, columns)) + rng.normal(size=(15, columns)))[persons]
    inputs += noise * rng.normal(size=inputs.shape)
    targets = inputs[:, :3] + rng.normal(size=(30, 3))
    ridge = fit_ridge(fit_reduction(inputs)[1], targets, persons)
    reference = cross_val_predict(Ridge(ridge.penalty), inputs, targets, groups=persons, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(ridge.left_out, reference, atol=1e-4)


def test_ranks_are_uniform_share_ties_and_saturate():
    values = np.column_stack([np.exp(np.arange(9.0)), [0, 0, 0, 0, 0, 1, 2, 2, 3]])
    scaler = fit_scaler(values, "rank")
    np.testing.assert_allclose(
        scaler.forward(values) / np.sqrt(3), (stats.rankdata(values, axis=0) - 5) / 4, atol=1e-12
    )
    np.testing.assert_allclose(scaler.inverse(scaler.forward(values)), values, atol=1e-9)
    np.testing.assert_allclose(scaler.forward(np.array([[1e30, np.nan]])), [[np.sqrt(3), np.nan]])


def test_targets_are_ranked_only_where_their_units_differ():
    inputs = study_inputs()
    assert natural_scaling(inputs.histology.to_numpy()) == "none"
    assert natural_scaling(inputs.radiomics.to_numpy()) == "rank"


def test_on_wide_skewed_columns_the_encoder_is_as_good_as_tuned_ridge():
    training, test = split(study_inputs(260, 400, 16), 60)
    ridge = make_pipeline(QuantileTransformer(n_quantiles=60), RidgeCV(np.logspace(-2, 5, 30)))
    reference = ridge.fit(training.radiomics, training.histology).predict(test.radiomics)
    assert l1(fitted(training).encoder.predict(test), test) < 1.01 * l1(reference, test)


def test_the_hidden_layer_learns_a_nonlinear_link():
    training, test = split(study_inputs(500, 100, 16, "nonlinear"), 300)
    fit = fitted(training)
    ridge = fit.linear.ridge.predict(fit.encoder.inputs(test))
    assert l1(fit.encoder.predict(test), test) < 0.97 * l1(ridge, test)


def test_skewed_targets_without_signal_neither_beat_the_constant_nor_lose_to_it():
    inputs = study_inputs(400, 300, 16, "none")
    training, test = split(replace(inputs, histology=np.exp(15 * (inputs.histology - inputs.histology.mean()))), 100)
    encoder = fitted(training, target_scaling="none").encoder
    assert l1(encoder.predict(test), test) / l1(training.histology.mean(axis=0), test) == pytest.approx(1, abs=0.01)


def test_constant_empty_and_sparse_columns_are_dropped_and_gaps_are_filled():
    training, test = split(study_inputs(40), 30)
    training.radiomics[:, 0], training.radiomics[:, 1], training.radiomics[:20, 2] = 3, np.nan, np.nan
    training.radiomics[:5, 3] = training.histology[:5, 0] = test.radiomics[0] = np.nan
    encoder = fitted(training).encoder
    assert encoder.preprocessing.columns.tolist() == list(range(3, 20))
    assert np.isfinite(encoder.predict(test)).all()


def test_radiomics_that_only_name_the_site_predict_the_constant_after_combat():
    patients = patients_of(study_inputs(columns=2, site=["a", "b"]))
    patients.radiomics[:] = (patients.sites == "a")[:, None]
    encoder = fitted(patients, combat=True).encoder
    np.testing.assert_allclose(encoder.predict(patients) - patients.histology.mean(axis=0), 0, atol=1e-6)


def test_radiomics_that_never_vary_are_refused():
    patients = patients_of(study_inputs())
    with pytest.raises(InputError, match="each of the 20 radiomic features is constant"):
        fitted(replace(patients, radiomics=np.ones((30, 20))))


def test_features_that_change_with_the_mask_are_filtered_out():
    inputs = study_inputs()
    changed = inputs.radiomics * 1.01
    changed.iloc[:, 5:] = changed.iloc[::-1, 5:].to_numpy()
    patients = patients_of(replace(inputs, perturbed=[changed.iloc[1:]]))
    assert usable_columns(patients, 0.9).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match=r"lower encoder\.min_stability"):
        usable_columns(patients, 0.9999999)


def test_the_second_term_lowers_the_tiles_error_at_a_small_cost_to_the_first(pack):
    training, test = split(study_inputs(160, 30, 64), 80)
    weights = [parameter.clone() for parameter in pack.generator.parameters()]
    fit = fitted(training, pack, generator_trial=False)
    both, first_only = fit.encoder.predict(test), fit.first_term_only.predict(test)
    assert l1(pack.redraw(both), test) < l1(pack.redraw(first_only), test)
    assert l1(both, test) < 1.01 * l1(first_only, test)
    assert all(map(torch.equal, weights, pack.generator.parameters()))


class BiasedPack:
    """A round trip that is off by far more than any prediction."""

    def round_trip(self, features, layouts=None):
        return 3 * features + 2


@pytest.mark.parametrize("link", ["linear", "none"])
def test_a_badly_biased_generator_cannot_spoil_the_features(link):
    training, test = split(study_inputs(260, 30, 64, link), 60)
    fit = fitted(training, BiasedPack(), generator_epochs=20, generator_weight=10)
    assert l1(fit.encoder.predict(test), test) < 1.01 * l1(fit.first_term_only.predict(test), test)


class FaithfulPack:
    """A round trip with nothing to correct, which counts its tiles."""

    tiles = 0

    def round_trip(self, features, layouts):
        self.tiles += len(features)
        return features


def test_the_second_term_stops_after_a_small_trial_where_it_cannot_help():
    training, _ = split(study_inputs(410, 30, 64), 400)
    pack = FaithfulPack()
    fit = fitted(training, pack)
    assert not fit.choices.second_term_used
    assert 0 < pack.tiles <= 400 / 5
    assert fitted(training, BiasedPack()).choices.second_term_used


def test_the_paper_recipe_is_the_notebooks_training_loop():
    rng, pack = np.random.default_rng(0), BiasedPack()
    inputs, targets = (torch.tensor(rng.normal(size=(33, width))).float() for width in (7, 4))
    with torch.random.fork_rng():
        torch.manual_seed(5)
        network = torch.nn.Sequential(torch.nn.Linear(7, 768), torch.nn.LeakyReLU(), torch.nn.Linear(768, 4))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4, weight_decay=1e-6)
    for rows in [slice(0, 17), slice(17, 33)] * 5:
        optimizer.zero_grad()
        predicted = network(inputs[rows])
        sum(
            torch.nn.functional.l1_loss(one, targets[rows]) for one in (predicted, pack.round_trip(predicted))
        ).backward()
        optimizer.step()
    ours = train_as_published(inputs.numpy(), targets.numpy(), 5, pack)
    np.testing.assert_allclose(ours.predict(inputs.numpy()), network(inputs).detach(), atol=1e-4)
