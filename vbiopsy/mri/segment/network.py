"""vbiopsy's own network, and the folder that stores it."""

from pathlib import Path

import torch
from monai.networks.nets import DynUNet

from vbiopsy.core.errors import InputError
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import read_tensors, require_fit, write_tensors
from vbiopsy.mri.regions import Landmark, Region
from vbiopsy.mri.segment import background
from vbiopsy.mri.segment.close_look import FIRST_SHARE
from vbiopsy.mri.segment.folders import MANIFEST, WEIGHTS
from vbiopsy.mri.segment.frozen import voxels_of
from vbiopsy.mri.segment.inputs import CHANNELS
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.second_look import SecondLook


class TumorNetwork(torch.nn.Module):
    """One U-Net marks tumors. One marks regions, on voxels twice as wide; one looks closer, on voxels half as wide.

    They share no weights, so training on tumor masks alone leaves the anatomy as it is.
    """

    def __init__(self, manifest: NetworkManifest) -> None:
        super().__init__()
        self.manifest = manifest
        self.unet = _unet(manifest.filters, CHANNELS + (background.CHANNELS if manifest.in_context else 0), 1)
        marks = len(Region) + (len(Landmark) if manifest.in_context else 0)
        self.anatomy = _unet(manifest.anatomy_filters, CHANNELS, marks) if manifest.anatomy_filters else None
        self.close = _close_unet(manifest.close_filters) if manifest.close_filters else None
        self.second_look = SecondLook() if manifest.second_look else None
        torch.nn.init.constant_(self.get_parameter("unet.output_block.conv.conv.bias"), -7)  # tumor is rare

    def drop_close_look(self) -> None:
        self.close = None
        self.manifest = self.manifest.model_copy(update={"close_filters": None})

    def start_close_look(self) -> DynUNet:
        """The one that it has, or else a new one that starts as the tumor network without its deepest level."""
        if self.close is None:
            filters = self.manifest.filters[:-1]
            with seeded():
                self.close = _close_unet(filters).eval()
            self.close.load_state_dict(_without_deepest_level(self.unet), strict=False)
            self.manifest = self.manifest.model_copy(update={"close_filters": filters})
        return self.close


def _close_unet(filters: tuple[int, ...]) -> DynUNet:
    return _unet(filters, CHANNELS + background.CHANNELS + 1, 1)


def _without_deepest_level(unet: DynUNet) -> dict[str, torch.Tensor]:
    """With no weight on the added channel, and a head that leaves the tumor network its share of the logits."""
    downs, ups = [unet.input_block, *unet.downsamples], unet.upsamples[1:]
    kept = {"input_block": downs[0], "downsamples": torch.nn.ModuleList(downs[1:-1]), "bottleneck": downs[-1]}
    weights = torch.nn.ModuleDict(kept | {"upsamples": ups}).state_dict()
    first = "input_block.conv1.conv.weight"
    weights[first] = torch.cat([weights[first], torch.zeros_like(weights[first][:, :1])], dim=1)
    head = unet.output_block.state_dict(prefix="output_block.")
    return weights | {name: (1 - FIRST_SHARE) * tensor for name, tensor in head.items()}


def _unet(filters: tuple[int, ...], inputs: int, classes: int) -> DynUNet:
    """It starts with a stride and predicts the eight voxels of each cell at once: no layer works at full resolution.

    Batch normalization keeps a voxel's answer independent of how much air its window holds.
    """
    levels = len(filters)
    return DynUNet(3, inputs, 8 * classes, [3] * levels, [2] * levels, [2] * (levels - 1), filters, norm_name="batch")


def logits_of(unet: DynUNet, channels: torch.Tensor) -> torch.Tensor:
    """[n, channels, z, y, x] to [n, classes, z, y, x]."""
    cells = unet(channels.contiguous(memory_format=torch.channels_last_3d))
    return voxels_of(cells.float())


def weights_of(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Each tensor once: DynUNet lists them a second time under `skip_layers`."""
    return {name: tensor for name, tensor in network.state_dict().items() if "skip_layers." not in name}


def set_weights(network: torch.nn.Module, weights: dict[str, torch.Tensor], source: Path) -> None:
    """Give a network, which may be on the meta device, every one of its tensors."""
    expected = weights_of(network)
    found = {name: weights[name] for name in expected if isinstance(weights.get(name), torch.Tensor)}
    require_fit(found, expected, source)
    for name, tensor in found.items():
        if not tensor.isfinite().all():
            raise InputError(f"{source} holds weights that are not numbers ({name}); train or copy it again")
    if any(tensor.is_meta for tensor in expected.values()):
        network.to_empty(device="cpu")
    network.load_state_dict(found, strict=False)


def save_network(network: TumorNetwork, folder: Path) -> None:
    write_tensors(weights_of(network), folder / WEIGHTS)
    network.manifest.write(folder / MANIFEST)


def new_network(manifest: NetworkManifest, seed: int = 0) -> TumorNetwork:
    with seeded(seed):
        return TumorNetwork(manifest)


def load_network(folder: Path) -> TumorNetwork:
    network = new_network(NetworkManifest.read(folder / MANIFEST))
    set_weights(network, read_tensors(folder / WEIGHTS), folder / WEIGHTS)
    return network.eval()
