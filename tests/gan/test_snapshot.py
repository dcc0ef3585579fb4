import os
import pickle
import random

import numpy as np
import pytest
import torch

from tests.support.generators import random_features, tiny_generator
from tests.support.snapshots import Module, published_modules, snapshot_bytes, write_snapshot
from vbiopsy.core.errors import InputError
from vbiopsy.gan import snapshot
from vbiopsy.gan.snapshot import read_snapshot


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def modules():
    return published_modules(tiny_generator(resolution=8))


@pytest.fixture
def read(tmp_path):
    def read(contents):
        path = tmp_path / "snapshot.pkl"
        path.write_bytes(contents if isinstance(contents, bytes) else snapshot_bytes(contents))
        return read_snapshot(path)

    return read


@pytest.mark.parametrize("variations", [{}, {"clamp": None, "mapping_rate": 0.5}, {"clamp": 1.5, "mapping_layers": 11}])
def test_every_size_and_setting_comes_from_the_file(tmp_path, variations):
    generator = tiny_generator(**variations)
    found = read_snapshot(write_snapshot(tmp_path / "s.pkl", generator, crop=30, normalizer="reinhard"))
    assert found.generator.architecture == generator.architecture
    assert torch.equal(found.generator(random_features(2)), generator(random_features(2)))
    assert (found.crop, found.resize, found.normalizer) == (30, None, "reinhard")


@pytest.mark.parametrize("package", ["", "elsewhere.stylegan3."])
def test_stylegan_may_have_been_installed_under_any_package(read, modules, package):
    assert read(snapshot_bytes({"G_ema": modules}, package)).generator.resolution == 8


def test_numpy_values_beside_the_network_are_passed_over(read, modules):
    tiles = {"prob_weights": np.ones(3), "gain": np.float64(2), "resize": 8}
    assert read({"G_ema": modules, "training_set_kwargs": tiles}).resize == 8


def test_transposed_storage_is_read_by_its_strides(read, modules):
    weight = modules["mapping.fc0"].tensors["weight"]
    modules["mapping.fc0"].tensors["weight"] = weight.T.contiguous().T
    assert torch.equal(read({"G_ema": modules}).generator.mapping[0].weight, weight)


@pytest.mark.parametrize("inside_a_tensor", [False, True])
def test_another_callable_is_refused_and_not_run(read, modules, tmp_path, inside_a_tensor):
    call = Call(os.mkdir, str(tmp_path / "ran"))
    if inside_a_tensor:
        call = Call(torch.storage._load_from_bytes, pickle.dumps(call, protocol=2))
    with pytest.raises(InputError, match=r"names '\w+\.mkdir'.*nothing was run"):
        read({"G_ema": modules, "D": call})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("module", "part", "change", "message"),
    [
        ("synthesis", "children", {"input": Module()}, "StyleGAN3"),
        ("", "attributes", {"c_dim": 2}, "class labels"),
        ("", "attributes", {"img_channels": 1}, "img_channels of the network is 1"),
        ("synthesis.b8", "attributes", {"architecture": "resnet"}, "resnet, not skip"),
        ("synthesis.b8.conv0", "attributes", {"activation": "relu"}, "relu, not lrelu"),
        ("synthesis.b8.conv0", "attributes", {"conv_clamp": 3}, "differ in conv_clamp"),
        ("synthesis.b8.conv0", "tensors", {"resample_filter": torch.ones(4, 4)}, "resampling filter"),
        ("synthesis.b8.conv0", "tensors", {"bias": torch.full((8,), torch.nan)}, "not finite"),
        ("synthesis.b8.conv0", "tensors", {"bias": torch.zeros(7)}, "size mismatch"),
        ("synthesis.b8.conv0", "tensors", {"gate": torch.zeros(8)}, "Unexpected key"),
        ("synthesis.b8.conv0", "tensors", {"bias": torch.zeros(8).half()}, "HalfStorage"),
        ("synthesis.b8.conv0", "tensors", {"bias": torch.zeros(1).expand(10**6, 10**6)}, "does not fit"),
    ],
)
def test_networks_that_would_be_drawn_wrongly_are_refused(read, modules, module, part, change, message):
    getattr(modules[module] if module else modules, part).update(change)
    with pytest.raises(InputError, match=message):
        read({"G_ema": modules})


@pytest.mark.parametrize(
    "contents", [b"", b"PK\x03\x04", b"<html>Not found</html>", b"\x80\x04\x8e" + b"\xff" * 8, [1], {"G": None}]
)
def test_other_files_are_refused(read, contents):
    with pytest.raises(InputError, match=r"give the snapshot\.pkl"):
        read(contents)


def test_a_missing_or_oversized_file_is_refused(read, modules, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="check the path"):
        read_snapshot(tmp_path / "absent.pkl")
    monkeypatch.setattr(snapshot, "MAX_SNAPSHOT_BYTES", 100)
    with pytest.raises(InputError, match="the limit is 100"):
        read({"G_ema": modules})


def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, modules):
    whole, rng, refused = snapshot_bytes({"G_ema": modules}), random.Random(0), 0
    for _ in range(150):
        start = rng.randrange(len(whole))
        damage = rng.choice([rng.randbytes(1), rng.randbytes(4), b"", whole[start // 2 :][:9]])
        try:
            generator = read(whole[:start] + damage + whole[start + rng.choice([len(damage), 1, 10**6]) :]).generator
        except InputError:
            refused += 1
        else:
            assert generator(random_features(1)).shape == (1, 3, 8, 8)
    assert 75 < refused < 150
