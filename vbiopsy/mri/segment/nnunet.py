"""An nnU-Net v2 results folder, run with nnU-Net's own axis order, cropping, normalization and resampling."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from skimage.transform import resize

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Orientation, Window, bounds, widen
from vbiopsy.mri.segment import foreign
from vbiopsy.mri.segment.folders import SegmenterFiles, read_json
from vbiopsy.mri.segment.nnunet_plans import Plans, Resampling, read_plans
from vbiopsy.mri.segment.nnunet_weights import as_dynunet
from vbiopsy.mri.segment.settings import Channel, SegmentationSettings
from vbiopsy.mri.segment.windows import window_logits
from vbiopsy.mri.study import Study

_THICK_SLICE_RATIO = 3
_LPS_TO_RAS = Orientation((0, 1, 2), (1, 2))


@dataclass(frozen=True, eq=False)
class NnUNet:
    folds: tuple[torch.nn.Module, ...]
    plans: Plans
    channels: tuple[Channel, ...]
    tumor: int
    exclusive: bool
    flips: tuple[tuple[int, ...], ...]
    device: torch.device

    def logits(self, batch: torch.Tensor) -> torch.Tensor:
        """The mean over folds and mirror images."""
        answers = [fold(batch.flip(axes)).flip(axes) for fold in self.folds for axes in self.flips]
        return torch.stack(answers).mean(dim=0)

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        plans, target = self.plans, np.array(self.plans.spacing)
        image = np.stack([self._oriented(study, foreign.channel_voxels(study, name)) for name in self.channels])
        spacing = study.grid.spacing[np.argsort(self._reader_axes(study).order)][list(plans.transpose_forward)]
        nonzero = ndimage.binary_fill_holes(image.any(axis=0))
        if not nonzero.any():
            raise InputError("the phases that the segmenter takes are blank; check that they are the right images")
        crop = bounds(nonzero)
        image, nonzero = image[:, *crop], nonzero[crop]
        shape = np.round(spacing / target * nonzero.shape).astype(int)
        foreign.require_workable(shape, "at nnU-Net's spacing, the study")
        for channel, scheme, masked in zip(image, plans.normalization_schemes, plans.use_mask_for_norm, strict=True):
            _normalize(channel, scheme, nonzero if masked else np.ones_like(nonzero))
        volume = resample(image, shape, spacing, target, plans.resampling_fn_data_kwargs)

        looked_at = np.ones_like(nonzero) if box is None else self._oriented(study, box)[crop]
        found = np.zeros(study.grid.shape, np.float32)
        if looked_at.any():
            focus = _focus(looked_at, shape, np.array(plans.patch_size))
            part = window_logits(self.logits, torch.from_numpy(volume[:, *focus]), plans.patch_size, self.device)
            logits = np.zeros((len(part), *shape), np.float32)
            logits[:, *focus] = part.numpy()
            logits = resample(
                logits, np.array(nonzero.shape), target, spacing, plans.resampling_fn_probabilities_kwargs
            )
            confidence = foreign.tumor_confidence(torch.from_numpy(logits), self.tumor, exclusive=self.exclusive)
            self._oriented(study, found)[crop] = confidence * looked_at
        return found

    def _reader_axes(self, study: Study) -> Orientation:
        """nnU-Net takes a file's axes as they are, unless its reader is one of those that turn them to RAS.

        MAMA-MIA's plans name no such reader, and its files keep the scan's slices, whether sagittal or axial.
        """
        reorients = self.plans.image_reader_writer.endswith("WithReorient")
        return _LPS_TO_RAS if reorients else Orientation.of(study.file_grid)

    def _oriented(self, study: Study, voxels: np.ndarray) -> np.ndarray:
        """A view in the network's axes."""
        return foreign.turned_back(voxels, self._reader_axes(study)).transpose(self.plans.transpose_forward)


def _normalize(channel: np.ndarray, scheme: str, where: np.ndarray) -> None:
    if scheme == "ZScoreNormalization":
        values = channel[where]
        channel[where] = (values - values.mean()) / max(values.std(), 1e-8)
    elif scheme == "RescaleTo01Normalization":
        channel -= channel.min()
        channel /= max(channel.max(), 1e-8)


def _focus(region: np.ndarray, shape: np.ndarray, patch: np.ndarray) -> Window:
    """The part of the resampled volume that holds `region`, with a patch's worth of surroundings where it is small."""
    scale = shape / region.shape
    window = tuple(
        slice(int(s.start * k), int(np.ceil(s.stop * k))) for s, k in zip(bounds(region), scale, strict=True)
    )
    lengths = np.array([span.stop - span.start for span in window])
    return widen(window, np.maximum((patch - lengths) // 2, patch // 8), tuple(shape))


def resample(image: np.ndarray, shape: np.ndarray, old: np.ndarray, new: np.ndarray, how: Resampling) -> np.ndarray:
    """[channels, ...] from spacing `old` to `new`. Thick slices are resampled one by one, and then across."""

    def resized(voxels: np.ndarray, size: np.ndarray, order: int) -> np.ndarray:
        if voxels.shape == tuple(size):
            return voxels
        return resize(voxels, size, order, mode="edge", anti_aliasing=False)

    axis = _thick_axis(old, new, how.force_separate_z)
    if axis is None:
        return np.stack([resized(channel, shape, how.order) for channel in image])
    in_plane = (
        np.stack([resized(plane, np.delete(shape, axis), how.order) for plane in np.moveaxis(channel, axis, 0)], axis)
        for channel in image
    )
    return np.stack([resized(channel, shape, how.order_z) for channel in in_plane])


def _thick_axis(old: np.ndarray, new: np.ndarray, forced: bool | None) -> int | None:
    for spacing in (old, new):
        if forced or (forced is None and spacing.max() > _THICK_SLICE_RATIO * spacing.min()):
            thickest = np.flatnonzero(np.isclose(spacing, spacing.max()))
            return int(thickest[0]) if len(thickest) == 1 else None
    return None


def load_nnunet(files: SegmenterFiles, settings: SegmentationSettings, device: torch.device) -> NnUNet:
    plans_path, dataset_path = files.configs
    dataset = read_json(dataset_path)
    try:
        named = dataset.get("channel_names") or dataset["modality"]
        channels = foreign.input_channels([named[key] for key in sorted(named, key=int)], settings)
        outputs, exclusive = _outputs(dataset["labels"])
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{dataset_path} lacks channel_names or labels ({error!r}); copy it again") from error

    folds = []
    for path in files.weights:
        checkpoint = foreign.read_checkpoint(path)
        if not isinstance(checkpoint.get("network_weights"), dict):
            raise InputError(f"{path} has no network_weights; use a checkpoint that nnU-Net v2 wrote")
        in_folder_name = plans_path.parent.name.split("__")[2:] or ["3d_fullres"]
        plans = read_plans(plans_path, checkpoint.get("init_args", {}).get("configuration", in_folder_name[0]))
        weights = foreign.plain_names(checkpoint["network_weights"])
        folds.append(as_dynunet(plans.architecture, len(channels), len(outputs), weights, path).to(device))
    foreign.require_workable(plans.patch_size, "nnU-Net's patch")
    axes = (checkpoint.get("inference_allowed_mirroring_axes") or ()) if settings.nnunet_mirroring else ()
    flips = tuple(flip for count in range(4) for flip in itertools.combinations([2 + axis for axis in axes], count))
    return NnUNet(tuple(folds), plans, channels, foreign.tumor_channel(outputs), exclusive, flips, device)


def _outputs(labels: dict[str, int | list[int]]) -> tuple[list[str], bool]:
    """The name of each output, and whether they exclude one another; regions, which join labels, do not."""
    labels = {name: value for name, value in labels.items() if name != "ignore"}
    if any(np.size(value) > 1 for value in labels.values()):
        return [name for name in labels if name != "background"], False
    return sorted(labels, key=lambda name: int(np.ravel(labels[name])[0])), True
