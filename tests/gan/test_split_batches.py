"""However a batch is split, and wherever a run is killed, the weights are the same."""

import signal

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from tests.support.processes import all_weights, in_processes, train
from tests.support.trainings import make_training
from vbiopsy.core.errors import InputError
from vbiopsy.gan.crew import Crew
from vbiopsy.gan.descent import plan_parts

SIX_STEPS = {"images": 96, "batch": 16, "pool": 32, "checkpoint_images": 48}
both_recipes = pytest.mark.parametrize("recipe", ["fast", "paper"])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """By recipe: the weights and history from one process and one pass, and how far the weights moved."""
    found = {}
    for recipe in "fast", "paper", "stylegan":
        training, folder = make_training(recipe, **SIX_STEPS), tmp_path_factory.mktemp(recipe)
        start = {f"1.{name}": value.detach().clone() for name, value in training.recipe.named_parameters()}
        weights = all_weights(training, folder)
        found[recipe] = weights, pd.read_csv(folder / "history.csv"), distance(start, weights)
    return found


def distance(first, second):
    return torch.cat([(first[name].float() - second[name].float()).flatten() for name in first]).norm()


def assert_agrees(weights, folder, reference):
    expected, history, moved = reference
    assert distance(weights, expected) < 1e-3 * moved
    pd.testing.assert_frame_equal(pd.read_csv(folder / "history.csv"), history, rtol=1e-3)


@pytest.mark.parametrize("recipe", ["fast", "paper", "stylegan"])
def test_accumulated_gradients_agree_with_the_whole_batch(recipe, whole, tmp_path):
    assert_agrees(all_weights(make_training(recipe, micro_batch=4, **SIX_STEPS), tmp_path), tmp_path, whole[recipe])


@both_recipes
def test_two_processes_agree_with_one_and_resume_exactly_after_sigkill(recipe, whole, tmp_path):
    def pair(name, *killed_at_step):
        settings = SIX_STEPS | {"micro_batch": 4}
        return in_processes(train, *((tmp_path / f"{name}{rank}", recipe, settings, *killed_at_step) for rank in "01"))

    assert pair("unbroken") == [0, 0]
    assert pair("resumed", 4) == [-signal.SIGKILL] * 2
    assert pd.read_csv(tmp_path / "resumed0/history.csv")["images"].tolist() == [48]
    assert pair("resumed") == [0, 0]
    first, *others = (load_file(path) for path in sorted(tmp_path.glob("*.safetensors")))
    assert [distance(first, other) for other in others] == [0, 0, 0]
    assert_agrees(first, tmp_path / "resumed0", whole[recipe])
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["resumed0", "unbroken0"]


@both_recipes
def test_one_process_resumes_exactly_after_sigkill(recipe, tmp_path):
    settings = {"precision": torch.bfloat16, "images": 24}
    assert in_processes(train, (tmp_path / "unbroken", recipe, settings)) == [0]
    assert in_processes(train, (tmp_path / "resumed", recipe, settings, 4)) == [-signal.SIGKILL]
    assert in_processes(train, (tmp_path / "resumed", recipe, settings)) == [0]
    assert distance(*map(load_file, tmp_path.glob("*.safetensors"))) == 0


@pytest.mark.parametrize(
    ("batch", "micro_batch", "group", "processes"), [(8, 3, 1, 1), (9, None, 1, 2), (1, None, 1, 2), (8, 2, 4, 1)]
)
def test_a_split_that_would_change_the_result_is_refused(batch, micro_batch, group, processes):
    with pytest.raises(InputError, match=f"a batch of {batch} cannot be split"):
        plan_parts(batch, micro_batch, group, Crew(0, processes))
