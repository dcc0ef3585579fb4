import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from vbiopsy.core.errors import InputError
from vbiopsy.scoring.crossval import assign_folds, cross_validate
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.network import TrainableNetwork
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.settings import ScorerSettings
from vbiopsy.scoring.training import train_scorers

QUICK = ScorerSettings(hidden=16, learning_rate=1e-2, max_steps=100, folds=3, dropout=0.1)


def test_attention_finds_the_one_tile_that_decides_each_target():
    rng = np.random.default_rng(0)
    bags, present = rng.normal(size=(260, 20, 6)), rng.random((260, 2)) < 0.5
    bags[:, 0, 0] += 6 * present[:, 0]
    bags[:, 1, 1] += 6 * present[:, 1]
    scorers = train_scorers(list(bags[:200]), pd.DataFrame(present[:200], columns=["a", "b"]), QUICK)
    results = [scorers.score_bag(bag) for bag in bags[200:]]
    assert ((np.array([result.scores for result in results]) > 0.5) == present[200:]).mean() > 0.9
    for target in range(2):
        looked_at = np.array([result.attention[:, target].argmax() for result in results])
        assert (looked_at[present[200:, target]] == target).mean() > 0.9


def test_numbers_keep_their_units_and_missing_labels_do_not_pull_them():
    rng = np.random.default_rng(0)
    features = 50 + 0.01 * rng.normal(size=(300, 4))
    truth = 1000 + 3000 * (features[:, 0] - 50)
    labels = pd.DataFrame({"size": np.where(rng.random(300) < 0.6, np.nan, truth), "other": features[:, 1]})
    predicted = train_scorers(features[:250], labels[:250], QUICK).score(features[250:])[:, 0]
    assert np.abs(predicted - truth[250:]).mean() < 0.25 * truth.std()


@pytest.fixture
def network_and_bag():
    table = pd.DataFrame({"kind": ["a", "b", "c", None], "size": [1.0, np.nan, 5, 9], "on": [True, False, True, True]})
    labels, random = Labels.of(table), torch.Generator().manual_seed(0)
    bag = 3 + 2 * torch.randn(7, 5, generator=random)
    network = TrainableNetwork(bag, labels, 8, random).requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(std=0.5, generator=random)
    return network, bag, torch.tensor(labels.values, dtype=torch.float32)


def test_the_stored_network_equals_the_trained_one_and_padding_is_ignored(network_and_bag):
    network, bag, _ = network_and_bag
    outputs = network(bag[None], torch.arange(7)[None] < 5)[0] * network.label_spread + network.label_center
    expected = [*outputs[:3].softmax(0), outputs[3], outputs[4:].softmax(0)[1]]
    scorers = Scorers([network.export()])
    assert scorers.names == ("kind_a", "kind_b", "kind_c", "size", "on")
    np.testing.assert_allclose(scorers.score_bag(bag[:5].numpy()).scores, expected, atol=1e-4)


def test_the_loss_is_cross_entropy_or_squared_error_and_zero_where_missing(network_and_bag):
    network, _, values = network_and_bag
    outputs = 30 * torch.randn(4, 6, generator=torch.Generator().manual_seed(1))
    logits, size = outputs + network.label_center, values[:, 1]
    expected = [
        functional.cross_entropy(logits[:, :3], values[:, 0].nan_to_num(-100).long(), reduction="none"),
        ((outputs[:, 3] - (size - 5) / np.std([1, 5, 9])) ** 2 / 2).nan_to_num(),
        functional.cross_entropy(logits[:, 4:], values[:, 2].long(), reduction="none"),
    ]
    torch.testing.assert_close(network.losses(outputs, values), torch.stack(expected, dim=1), atol=1e-4, rtol=1e-5)


def test_the_seed_decides_the_result_and_global_random_state_is_left_alone():
    features = np.random.default_rng(0).normal(size=(20, 3))
    labels, settings = pd.DataFrame({"y": features[:, 0]}), QUICK.model_copy(update={"max_steps": 10})
    before = torch.get_rng_state()
    first, again, other = (train_scorers(features, labels, settings, seed=seed).score(features) for seed in (1, 1, 2))
    assert torch.equal(before, torch.get_rng_state())
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_nothing_of_a_held_out_fold_reaches_its_network():
    rng = np.random.default_rng(0)
    bags, y = list(rng.normal(size=(30, 3, 4))), rng.normal(size=30)
    settings = QUICK.model_copy(update={"max_steps": 10})
    first = cross_validate(bags, Labels.of(pd.DataFrame({"y": y})), settings)
    kept, *changed = np.flatnonzero(first.folds == 1)
    y[first.folds == 1] += 100
    bags = [bag * 50 if row in changed else bag for row, bag in enumerate(bags)]
    second = cross_validate(bags, Labels.of(pd.DataFrame({"y": y})), settings)
    assert second.scores["y"][kept] == first.scores["y"][kept]
    assert (second.scores["y"] != first.scores["y"])[first.folds != 1].all()


def test_folds_keep_sites_whole_and_classes_balanced():
    labels = Labels.of(pd.DataFrame({"y": ["rare"] * 5 + ["common"] * 35}))
    assert sorted(assign_folds(labels, np.arange(40), 5, seed=0)[:5]) == [1, 2, 3, 4, 5]
    sites = np.array(list("ABC") * 13 + ["A"])
    folds = assign_folds(labels, sites, 5, seed=0)
    assert len(set(folds)) == len(set(zip(sites, folds, strict=True))) == 3
    with pytest.raises(InputError, match="one site"):
        assign_folds(labels, np.array(["A"] * 40), 5, seed=0)


@pytest.mark.parametrize(
    ("bags", "labels", "message"),
    [
        (np.ones((3, 2)), [1.0, 2.0], "3 bags but 2 rows"),
        (np.ones((2, 2)), [1.0, 1.0], "fewer than two different values"),
        (np.ones((2, 2)), [1.0, np.inf], "infinite"),
        ([np.ones((1, 2)), np.ones((0, 2))], [1.0, 2.0], "a bag is empty"),
        (np.full((2, 2), np.nan), [1.0, 2.0], "NaN"),
    ],
)
def test_unusable_training_data_is_refused(bags, labels, message):
    with pytest.raises(InputError, match=message):
        train_scorers(bags, pd.DataFrame({"y": labels}), QUICK)
