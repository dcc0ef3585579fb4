"""The one policy for resuming and extending a training."""

import logging

import pytest
import torch

from vbiopsy import InputError
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.steps import descend


class Walk(Learner):
    """One weight that follows random targets."""

    def __init__(self, steps):
        super().__init__(["loss"], steps)
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.optimizers = (torch.optim.Adam([self.weight], 0.1),)
        self.taken = []

    def rate(self, step):
        return 1  # so that an extended training must equal a straight one

    def step(self, step, rng):
        self.taken.append(step)
        loss = (self.weight - rng.normal(3)).square().sum()
        loss.backward()
        descend(self.optimizers[0])
        return [loss]


def walk(folder, steps, data="tiles", seed=0, name="walk", **settings):
    learner = Walk(steps)
    history = learner.learn("Walking", {"steps": steps, **settings}, seed, folder and Resume(folder, name, data))
    return learner, history


def test_a_repeat_trains_nothing_and_more_steps_go_on_from_the_last(tmp_path):
    walk(tmp_path, 3)
    assert walk(tmp_path, 3)[0].taken == []
    extended, history = walk(tmp_path, 7)
    straight, whole = walk(None, 7)
    assert extended.taken == [3, 4, 5, 6]
    assert history.equals(whole)
    assert torch.equal(extended.weight, straight.weight)


def test_fewer_steps_than_were_done_are_refused_and_the_checkpoint_stays(tmp_path):
    walk(tmp_path, 3)
    with pytest.raises(InputError, match=r"trained for 3 steps.*ask for at least as many"):
        walk(tmp_path, 2)
    assert walk(tmp_path, 3)[0].taken == []


@pytest.mark.parametrize("change", [{"data": "others"}, {"seed": 1}, {"rate": 2}])
def test_another_identity_starts_anew_says_so_and_replaces_only_its_own_kind(change, tmp_path, caplog):
    walk(tmp_path, 3)
    walk(tmp_path, 3, name="walk-back")
    with caplog.at_level(logging.INFO, "vbiopsy"):
        assert walk(tmp_path, 3, **change)[0].taken == [0, 1, 2]
    assert "starts anew" in caplog.text
    assert len(list(tmp_path.iterdir())) == 2
    assert walk(tmp_path, 3, name="walk-back")[0].taken == []


def test_a_training_that_is_started_by_mistake_and_stopped_harms_nothing(tmp_path, monkeypatch):
    walk(tmp_path, 3)
    with monkeypatch.context() as patch:
        patch.setattr(Walk, "step", lambda *_: [torch.tensor(torch.nan)])
        with pytest.raises(InputError, match="diverged at step 1"):
            walk(tmp_path, 3, seed=1)
    assert walk(tmp_path, 3)[0].taken == []
