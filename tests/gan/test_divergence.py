import pandas as pd
import pytest
import torch

from tests.support.trainings import SOURCES, make_training, run, same_weights
from vbiopsy.gan.health import find_symptom, measure_tiles
from vbiopsy.gan.training import Diverged
from vbiopsy.learn.checkpoint import Checkpoint

SOUND = {"variety": 0.7, "beyond_colors": 0.01, "feature_l1": 0.4, "adversarial": 3}


def watched(spoil=None, **settings):
    """A check at every other step, which from the fifth on may stop it. `spoil(step, generator)` follows each step."""
    training = make_training("fast", **{"images": 48, "checkpoint_images": 8, "patience": 4} | settings)
    if spoil:
        training.recipe.conclude = lambda step, _: spoil(step, training.recipe.generator)
    return training


def blank_from_step_six(step, generator):
    for layer in generator.to_rgb if step >= 6 else ():
        layer.weight.data.zero_()


def saved_step(folder):
    return Checkpoint.read(folder / "checkpoint.safetensors", "same", steps=1000).step


def test_a_collapse_stops_the_training_and_the_last_good_checkpoint_resumes(tmp_path):
    with pytest.raises(Diverged, match=r"at step 12: the drawn tiles are all alike.*checkpoint, of step 6, is kept"):
        run(watched(blank_from_step_six), tmp_path)
    assert saved_step(tmp_path) == 6
    assert pd.read_csv(tmp_path / "history.csv")["variety"].tolist()[3:] == [0, 0, 0]
    assert same_weights(run(watched(), tmp_path), run(watched(), tmp_path / "unbroken"))


def test_a_symptom_at_the_very_end_is_reported_and_not_saved(tmp_path):
    run(training := watched(blank_from_step_six, images=32), tmp_path)
    assert "all alike" in training.logbook.warnings[0]
    assert saved_step(tmp_path) == 6


def test_a_fine_tuning_is_judged_from_its_first_check(tmp_path):
    start = run(watched(), tmp_path / "start").requires_grad_()
    run(training := watched(blank_from_step_six, images=32, patience=500, start=start), tmp_path)
    assert "all alike" in training.logbook.symptom
    assert saved_step(tmp_path) == 6


def test_a_passing_symptom_or_a_patience_of_zero_stops_nothing(tmp_path):
    def flash(step, generator):
        generator.to_rgb[0].bias.data += {7: 50, 8: -50}.get(step, 0)

    run(passing := watched(flash), tmp_path / "passing")
    run(watched(blank_from_step_six, patience=0), tmp_path / "unwatched")
    assert [row["beyond_colors"] for row in passing.logbook.rows][3] == 1
    assert saved_step(tmp_path / "passing") == saved_step(tmp_path / "unwatched") == 12


def test_a_learning_rate_that_is_far_too_high_is_caught_while_all_is_finite(tmp_path):
    with pytest.raises(Diverged, match=r"(range of colors|all alike|run away|has risen).*no good checkpoint"):
        run(make_training("paper", images=400, patience=4, learning_rate=500), tmp_path)


@pytest.mark.parametrize(("spoiled_step", "message"), [(2, r"step 4: \w+ is nan"), (3, "step 4: some weights are not")])
def test_nan_stops_the_training_before_a_checkpoint_is_spoiled(spoiled_step, message, tmp_path):
    def spoil(step, generator):
        generator.to_rgb[0].bias.data += torch.nan if step == spoiled_step else 0

    with pytest.raises(Diverged, match=message):
        run(watched(spoil), tmp_path)
    assert saved_step(tmp_path) == 2


@pytest.mark.parametrize(
    ("change", "symptom"),
    [({"feature_l1": 0.55}, ""), ({"feature_l1": 0.7}, "from 0.4 to 0.7"), ({"adversarial": 80}, "run away")],
)
def test_losses_that_relapse_or_run_away_are_symptoms(change, symptom):
    found = find_symptom([SOUND | {"feature_l1": 2}, SOUND, SOUND | change])
    assert symptom in found
    assert bool(found) == bool(symptom)


def test_real_tiles_measure_as_sound():
    real = torch.stack([torch.tensor(source.read()) for source in SOURCES]) / 127.5 - 1
    assert measure_tiles(real, real) == pytest.approx({"variety": 1, "beyond_colors": 0})
