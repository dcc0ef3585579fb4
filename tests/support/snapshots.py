"""Snapshots in the published pickle format, written by the standard pickler and torch from a generator of ours."""

import pickle
import sys
import types
from collections import OrderedDict
from unittest import mock

import torch

PACKAGE = "slideflow.gan.stylegan3.stylegan3."
FILTER = torch.outer(torch.tensor([1.0, 3, 3, 1]), torch.tensor([1.0, 3, 3, 1])) / 64


def _reconstruct_persistent_obj(record):
    raise AssertionError("the pickle was run")


class Module:
    """A module record. Keywords that hold tensors or modules become its parameters and children."""

    def __init__(self, **entries):
        self.tensors = {name: value.detach().clone() for name, value in entries.items() if torch.is_tensor(value)}
        self.children = {name: value for name, value in entries.items() if isinstance(value, Module)}
        self.attributes = {name: value for name, value in entries.items() if name not in self.tensors | self.children}

    def __getitem__(self, path):
        name, _, rest = path.partition(".")
        return self.children[name][rest] if rest else self.children[name]

    def __reduce__(self):
        parts = {"_parameters": OrderedDict(self.tensors), "_buffers": {}, "_modules": OrderedDict(self.children)}
        record = {"type": "class", "version": 6, "module_src": "raise SystemExit", "state": self.attributes | parts}
        return _reconstruct_persistent_obj, (record,)


def published_modules(generator):
    spec = generator.architecture

    def dense(layer, activation):
        return Module(weight=layer.weight, bias=layer.bias, bias_gain=layer.rate, activation=activation)

    def conv(number):
        layer = generator.convs[number]
        return Module(
            weight=layer.weight,
            bias=layer.bias,
            affine=dense(layer.affine, "linear"),
            noise_strength=layer.noise_strength.reshape(()),
            noise_const=generator.layout.get_buffer(f"noise{number}"),
            resample_filter=FILTER,
            conv_clamp=spec.clamp,
            activation="lrelu",
        )

    blocks = {}
    for level, rgb in enumerate(generator.to_rgb):
        first = {"conv0": conv(2 * level - 1)} if level else {"const": generator.layout.const}
        affine = dense(rgb.affine, "linear")
        torgb = Module(weight=rgb.weight[..., None, None], bias=rgb.bias, affine=affine, conv_clamp=spec.clamp)
        blocks[f"b{4 << level}"] = Module(**first, conv1=conv(2 * level), torgb=torgb, architecture="skip")
    layers = {f"fc{number}": dense(layer, "lrelu") for number, layer in enumerate(generator.mapping)}
    mapping = Module(**layers, w_avg=generator.mean_style)
    return Module(mapping=mapping, synthesis=Module(**blocks), c_dim=0, img_channels=3)


def snapshot_bytes(contents, package=PACKAGE):
    name = f"{package}torch_utils.persistence"
    module = types.ModuleType(name)
    module._reconstruct_persistent_obj = _reconstruct_persistent_obj
    with (
        mock.patch.dict(sys.modules, {name: module, name.split(".")[0]: module}),
        mock.patch.object(_reconstruct_persistent_obj, "__module__", name),
    ):
        return pickle.dumps(contents, protocol=4)


def write_snapshot(path, generator, **training_set):
    """`training_set` may give `crop`, `resize` and `normalizer`."""
    contents = {"G_ema": published_modules(generator), "augment_pipe": None, "training_set_kwargs": training_set}
    path.write_bytes(snapshot_bytes(contents))
    return path
