"""A MONAI bundle folder. Only the networks and transforms listed here are built, and only from plain arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch
from monai import transforms
from monai.data import MetaTensor
from monai.networks import nets

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Grid, Orientation
from vbiopsy.mri.nifti import ras_affine
from vbiopsy.mri.segment import foreign
from vbiopsy.mri.segment.bundle_config import BundleConfig, Component
from vbiopsy.mri.segment.folders import SegmenterFiles, read_json
from vbiopsy.mri.segment.network import set_weights
from vbiopsy.mri.segment.settings import Channel, SegmentationSettings
from vbiopsy.mri.segment.windows import window_logits
from vbiopsy.mri.study import Study

NETWORKS = ("AttentionUnet", "BasicUNet", "DynUNet", "SegResNet", "SegResNetDS", "UNet", "VNet")
TRANSFORMS = (
    *("Orientation", "Spacing", "Resize", "CropForeground", "CenterSpatialCrop", "SpatialPad", "DivisiblePad"),
    *("NormalizeIntensity", "ScaleIntensity", "ScaleIntensityRange", "ScaleIntensityRangePercentiles"),
)
_LOADING = ("LoadImage", "EnsureChannelFirst", "EnsureType", "ToTensor", "ToDevice", "CastToType", "ConcatItems")
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])

Transform = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Windows:
    size: tuple[int, ...] = (-1, -1, -1)
    """As in MONAI, -1 stands for the whole image."""
    overlap: float = 0.25
    mode: str = "constant"


@dataclass(frozen=True, eq=False)
class Bundle:
    network: torch.nn.Module
    preprocessing: tuple[Transform, ...]
    windows: Windows
    channels: tuple[Channel, ...]
    tumor: int
    exclusive: bool
    device: torch.device

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        data, windows = {"image": self._as_loaded(study)}, self.windows
        try:
            for transform in self.preprocessing:
                _check_size(transform, data["image"])
                data = transform(data)
            volume = data["image"].as_tensor().float()
            logits = window_logits(
                self.network, volume, windows.size, self.device, overlap=windows.overlap, mode=windows.mode
            )
        except torch.cuda.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError) as error:
            raise InputError(f"the bundle cannot be run on this study ({error}); check its config") from error

        affine = _LPS_TO_RAS @ data["image"].affine.numpy()[:3]
        working = Grid(tuple(logits.shape[1:]), affine[:, 3], affine[:, :3].T)

        def on_study(voxels: np.ndarray) -> np.ndarray:
            return study.grid.resample(working.image(voxels), sitk.sitkLinear)

        native = torch.from_numpy(np.stack([on_study(channel) for channel in logits.numpy()]))
        seen = on_study(np.ones(working.shape, np.float32)) > 0
        return foreign.tumor_confidence(native, self.tumor, exclusive=self.exclusive) * seen

    def _as_loaded(self, study: Study) -> MetaTensor:
        """What MONAI's LoadImage gives for the user's file: its own axes in x, y, z order, and an affine to RAS."""
        grid = study.file_grid
        channels = (foreign.channel_voxels(study, name) for name in self.channels)
        stack = [foreign.turned_back(voxels, Orientation.of(grid)).T for voxels in channels]
        return MetaTensor(torch.from_numpy(np.stack(stack)), affine=torch.from_numpy(ras_affine(grid)))


def _check_size(transform: Transform, image: MetaTensor) -> None:
    if isinstance(transform, transforms.Spacingd):
        spacing = np.broadcast_to(transform.spacing_transform.pixdim, 3)
        zoom = np.where(spacing > 0, np.linalg.norm(image.affine.numpy()[:3, :3], axis=0) / spacing, 1)
        foreign.require_workable(zoom * image.shape[1:], "at the bundle's spacing, the study")


def load_bundle(files: SegmenterFiles, settings: SegmentationSettings, device: torch.device) -> Bundle:
    metadata, config = read_json(files.configs[0]), BundleConfig.read(files.configs[1])
    described = config.components("network_def" if "network_def" in config.root else "network")
    if len(described) != 1 or described[0].name not in NETWORKS:
        found = described[0].name if described else "missing"
        raise InputError(f"{config.path}: the network is {found}; it must be one of MONAI's {', '.join(NETWORKS)}")
    with torch.device("meta"):  # nothing is allocated until the weights are known to fit
        network = _built(getattr(nets, described[0].name), described[0], described[0].arguments())
    checkpoint = foreign.read_checkpoint(files.weights[0])
    nested = (checkpoint[key] for key in ("model", "state_dict", "net") if isinstance(checkpoint.get(key), dict))
    set_weights(network, foreign.plain_names(next(nested, checkpoint)), files.weights[0])

    inputs = _channel_names(metadata, "inputs", described[0].argument("in_channels", 1))
    classes = described[0].argument("out_channels", 2)
    outputs = _channel_names(metadata, "outputs", classes) if classes > 1 else ["tumor"]
    activations = [step for step in config.components("postprocessing") if _stem(step) == "Activations"]
    return Bundle(
        network=network.eval().to(device),
        preprocessing=tuple(_transform(s) for s in config.components("preprocessing") if _stem(s) not in _LOADING),
        windows=_windows(config),
        channels=foreign.input_channels(inputs, settings),
        tumor=foreign.tumor_channel(outputs),
        exclusive=len(outputs) > 1 and not any(step.argument("sigmoid") for step in activations),
        device=device,
    )


def _stem(step: Component) -> str:
    """A dictionary transform's name without its ending."""
    return next((step.name.removesuffix(end) for end in ("Dict", "D", "d") if step.name.endswith(end)), step.name)


def _built(kind: type, described: Component, arguments: dict[str, Any]) -> Any:
    try:
        return kind(**arguments)
    except (TypeError, ValueError, LookupError, AssertionError) as error:
        raise InputError(f"{described.config.path}: {described.name} cannot be built ({error}); correct it") from error


def _transform(step: Component) -> Transform:
    if _stem(step) not in TRANSFORMS:
        raise InputError(
            f"{step.config.path}: the preprocessing step {step.name} is not supported; "
            f"it may use {', '.join(name + 'd' for name in TRANSFORMS)}"
        )
    arguments = {"keys": "image", **step.arguments(without=frozenset({"keys", "source_key"}))}
    if len(np.ravel(step.argument("keys"))) > 1 and "Intensity" in step.name:
        arguments["channel_wise"] = True  # one key a phase: each is scaled by itself
    if _stem(step) == "ScaleIntensityRange":
        arguments.pop("channel_wise", None)
    for key in ("mode", "align_corners"):  # one for each key, of which the image's comes first
        if isinstance(arguments.get(key), list):
            arguments[key] = arguments[key][0]
    if _stem(step) == "CropForeground":
        arguments["source_key"] = "image"
    if "spatial_size" in arguments:
        foreign.require_workable(np.abs(np.broadcast_to(step.argument("spatial_size"), 3)), f"{step.name}'s result")
    return _built(getattr(transforms, f"{_stem(step)}d"), step, arguments)


def _windows(config: BundleConfig) -> Windows:
    inferer = next(iter(config.components("inferer")), None)
    if inferer is None or inferer.name == "SimpleInferer":
        return Windows()
    if not inferer.name.startswith("SlidingWindowInferer"):
        raise InputError(f"{config.path}: the inferer is {inferer.name}; use SlidingWindowInferer or SimpleInferer")
    size = tuple(np.broadcast_to(inferer.argument("roi_size", -1), 3).tolist())
    foreign.require_workable(np.abs(size), "the bundle's window")
    return Windows(size, inferer.argument("overlap", Windows.overlap), inferer.argument("mode", Windows.mode))


def _channel_names(metadata: Any, direction: str, count: int) -> list[str]:
    """From the metadata where it names every channel; else an unnamed first output is the background."""
    try:
        (tensor,) = metadata["network_data_format"][direction].values()
        return [str(tensor["channel_def"][str(index)]) for index in range(count)]
    except (KeyError, TypeError, ValueError, AttributeError):
        return ["background" if direction == "outputs" and not i else str(i) for i in range(count)]
