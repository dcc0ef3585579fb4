from functools import cache

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import torch

from tests.support.cli import vbiopsy
from vbiopsy.apps.segmenter import data as segmenter_data
from vbiopsy.apps.segmenter.train import train_segmenter
from vbiopsy.core.errors import InputError
from vbiopsy.learn.learner import Resume
from vbiopsy.mri.regions import Landmark, Region
from vbiopsy.mri.segment import training
from vbiopsy.mri.segment.anatomy import Anatomy
from vbiopsy.mri.segment.background import channels_in_context
from vbiopsy.mri.segment.close_look import with_first
from vbiopsy.mri.segment.cube_examples import cube_examples
from vbiopsy.mri.segment.folders import BUNDLED
from vbiopsy.mri.segment.inputs import Phases, channels
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network import load_network, logits_of, new_network, weights_of
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.patches import Example, cut_overview, cut_patch, training_volume
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings, SegmenterTraining
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.mri import simulate_study
from vbiopsy.simulate.mri.studies import varied_phantom

SMALL = NetworkManifest(patch_voxels=32, filters=(8, 8, 8), anatomy_filters=(8, 8, 8))


def volume_at(index):
    study, mask = simulate_study(np.random.default_rng(index), tiny=True)
    return training_volume(Phases.of(study, 2.0), mask)


@cache
def phantom_at(index):
    return varied_phantom(np.random.default_rng(index), voxel_mm=6.0, lesions=1, hard=True)


def train(folder, steps, volumes=volume_at, part=training.train_tumors):
    network = new_network(SMALL)
    settings = SegmenterTraining(steps=steps, batch_size=2, learning_rate=0.03, start="random")
    resume = Resume(folder, "segmenter", "simulated", every_steps=4)
    return network, part(network, training.Stream(volumes, 3), settings, resume, 0, torch.device("cpu"))


def test_training_lowers_the_loss(tmp_path):
    _, losses = train(tmp_path / "checkpoint", 60)
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) / 2


def test_the_anatomy_learns_regions_and_landmarks_and_is_left_alone_by_tumor_masks(tmp_path, monkeypatch):
    monkeypatch.setattr(segmenter_data, "anatomy_phantom", lambda *_: phantom_at(0))
    overview = segmenter_data.simulated_overviews(0, 4.0).at(0)
    network, _ = train(tmp_path / "regions", 200, lambda _: overview, training.train_anatomy)
    rng = np.random.default_rng(0)
    patches = torch.from_numpy(np.stack([cut_overview(overview, 32, rng) for _ in range(4)]))
    regions, landmarks = patches[:, 3:].tensor_split([len(Region)], dim=1)
    with torch.no_grad():
        logits = logits_of(network.anatomy, channels(patches[:, :3]))
    found_regions, found_landmarks = logits.tensor_split([len(Region)], dim=1)
    for region in Region.BREAST, Region.BEHIND_WALL:
        assert (found_regions.argmax(dim=1)[regions[:, region] > 0.9] == region).float().mean() > 0.5
    mound, found_mound = landmarks[:, Landmark.MOUND], found_landmarks[:, Landmark.MOUND] > 0
    assert found_mound[mound > 0.9].float().mean() > 0.5 > 0.05 > found_mound[mound == 0].float().mean()

    untrained = new_network(SMALL)
    masks_only, _ = train(tmp_path / "masks", 3)
    torch.testing.assert_close(weights_of(masks_only.anatomy), weights_of(untrained.anatomy), rtol=0, atol=0)


@torch.no_grad()
def outline_error(network, cubes):
    volumes = torch.from_numpy(np.stack([cube.volume for cube in cubes])).float()
    maps, (signals, spread) = volumes[:, [0, 1, 2, 5, 6, 7]], cubes[0].background
    inputs = channels_in_context(maps, torch.tensor(signals[None, :3]), torch.tensor([spread]))
    found = with_first(logits_of(network.close, inputs), maps).sigmoid()
    return (found[:, 0] - volumes[:, 3])[:, 3:-3, 3:-3, 3:-3].square().mean()


def test_a_close_look_starts_from_the_tumor_network_and_learns_while_that_stays_as_it_is(tmp_path):
    network = load_network(BUNDLED)
    network.drop_close_look()
    before = {name: tensor.clone() for name, tensor in weights_of(network).items()}
    segmenter, cpu = NetworkSegmenter(network.manifest, before, torch.device("cpu")), torch.device("cpu")
    study, mask = simulate_study(np.random.default_rng(0), tiny=True)
    cubes = cube_examples(segmenter, study, mask, np.random.default_rng(0))
    uptake, tumor = cubes[0].volume[1] - cubes[0].volume[0], cubes[0].volume[3] > 0.5
    assert uptake[tumor].mean() > 2 * uptake[~tumor].mean()

    first = network.start_close_look().input_block.conv1.conv.weight
    assert torch.equal(first[:, :-1], network.unet.input_block.conv1.conv.weight)
    error_before = outline_error(network, cubes)
    settings = SegmenterTraining(batch_size=1, second_look_studies=3, learning_rate=0.003)
    resume = Resume(tmp_path, "close", "simulated")
    losses = training.train_close_look(network, training.Stream(lambda _: cubes, 8), settings, resume, 0, cpu)
    assert len(losses) == 24
    assert outline_error(network, cubes) < 0.8 * error_before
    torch.testing.assert_close({name: weights_of(network)[name] for name in before}, before, rtol=0, atol=0)


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path):
    def interrupted(index):
        if index == 4:
            raise KeyboardInterrupt
        return volume_at(index)

    straight, losses = train(tmp_path / "straight", 14)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "stopped", 14, interrupted)
    assert (tmp_path / "stopped").exists()
    resumed, resumed_losses = train(tmp_path / "stopped", 14)
    assert resumed_losses == losses
    torch.testing.assert_close(weights_of(resumed), weights_of(straight), rtol=0, atol=0)
    with pytest.raises(InputError, match="trained for 14 steps"):
        train(tmp_path / "stopped", 5)


def test_patches_keep_the_mask_on_the_tumor():
    volume = np.ones((4, 9, 40, 23), np.float32)
    volume[3] = 0
    volume[1:, 2:6, 5:12, 3:8] += 1
    anatomy = Anatomy(np.ones((5, 20, 12)), np.ones((len(Landmark), 5, 20, 12), np.float32))
    rng, example = np.random.default_rng(0), Example.of(volume, anatomy, 2.0)
    patches = np.stack([cut_patch(example, 16, rng)[0] for _ in range(20)])
    assert np.array_equal(patches[:, 1] > 1.5 * patches[:, 0], patches[:, 3] > 0)
    assert patches[:, 3].any(axis=(1, 2, 3)).mean() > 0.5


@pytest.fixture
def cohort(tmp_path):
    rows = []
    for number in range(4):
        study, mask = simulate_study(np.random.default_rng(number), tiny=True)
        for name, image in [("pre", study.pre), ("post1", study.post), ("mask", mask)]:
            sitk.WriteImage(image, tmp_path / f"{number}-{name}.nii")
        rows.append(f"00{number},{number}-pre.nii,{number}-post1.nii,{number}-mask.nii")
    rows += ["unmasked,0-pre.nii,0-post1.nii,", "broken,0-pre.nii,absent.nii,0-mask.nii"]
    (tmp_path / "cohort.csv").write_text("\n".join(["patient,pre,post1,mask", *rows]))
    (tmp_path / "config.yaml").write_text("workers: 1\nsegmentation: {training: {batch_size: 2}}")
    return tmp_path / "cohort.csv"


def test_a_cohort_is_split_by_patient_trained_on_and_resumed(cohort, tmp_path, monkeypatch):
    out, config, read = tmp_path / "out", tmp_path / "config.yaml", []
    ran = vbiopsy("train", "segmenter", cohort, "--out", out, "--steps", 1, "--config", config)
    assert ran.status == 1
    assert "patient broken" in ran.output
    status = pd.read_csv(out / "status.csv", dtype=str).set_index("patient")["message"]
    assert sorted(status[:5]) == ["held out", "not used: no mask", "trained on", "trained on", "trained on"]

    steps, loss, load = [], training.tumor_loss, np.load
    monkeypatch.setattr(training, "tumor_loss", lambda *arguments: steps.append(1) or loss(*arguments))
    monkeypatch.setattr(np, "load", lambda path, **options: read.append(path) or load(path, **options))
    result = train_segmenter(cohort, out=out, steps=4, config=config)
    assert len(steps) == 3
    assert len(read) == len(set(read)) == 3
    assert result.held_out["patient"].tolist() == status.index[status == "held out"].tolist()
    assert result.held_out["dice"].item() > 0.7
    assert "HD95" in (out / "report.html").read_text()
    assert load_segmenter(SegmentationSettings(segmenter=str(out))).manifest == NetworkManifest()


def test_a_cohort_without_masks_is_refused(cohort, tmp_path):
    cohort.write_text("patient,pre,post1\n1,0-pre.nii,0-post1.nii")
    with pytest.raises(InputError, match="0 usable patients with a mask"):
        train_segmenter(cohort, out=tmp_path / "out")


def test_without_a_cohort_it_trains_on_simulated_studies_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(segmenter_data, "training_phantom", lambda *_: phantom_at(0))
    monkeypatch.setattr(segmenter_data, "anatomy_phantom", lambda *_: phantom_at(0))
    monkeypatch.setattr(
        segmenter_data, "held_out_study", lambda *_, **__: simulate_study(np.random.default_rng(0), tiny=True)
    )
    (tmp_path / "config.yaml").write_text(
        "segmentation: {training: {batch_size: 2, simulated_held_out: 1, start: random}}"
    )
    result = train_segmenter(out=tmp_path / "out", steps=1, config=tmp_path / "config.yaml")
    assert "Every study here is simulated" in (tmp_path / "out/report.html").read_text()
    assert result.headline.startswith("Mean Dice 0.00, no tumor found")

    again = train_segmenter(out=tmp_path / "again", config=result.folder / "config.yaml")
    for name in ("held_out.csv", "config.yaml"):
        assert (again.folder / name).read_text() == (result.folder / name).read_text()


def test_a_persons_studies_are_held_out_together(cohort, tmp_path):
    table = pd.read_csv(cohort, dtype=str).head(4).assign(person=list("abab"))
    table.to_csv(cohort, index=False)
    with ResultsFolder(tmp_path / "out", "train segmenter") as folder:
        data = segmenter_data.cohort_data(cohort, folder, Config(workers=1), 2.0)
    assert [status.patient for status in data.statuses if status.message == "held out"] in (
        ["000", "002"],
        ["001", "003"],
    )
