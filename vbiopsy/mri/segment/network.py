"""vbiopsy's own network, and the folder that stores it."""

from pathlib import Path
from typing import Annotated

import torch
from monai.networks.nets import DynUNet
from monai.networks.utils import pixelshuffle
from pydantic import Field

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Document
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import read_tensors, require_fit, write_tensors
from vbiopsy.mri.segment.folders import MANIFEST, WEIGHTS
from vbiopsy.mri.segment.inputs import CHANNELS, channels


class NetworkManifest(Document):
    FORMAT = "vbiopsy segmenter"

    voxel_mm: float = Field(default=2.0, ge=0.5, le=8)
    patch_voxels: int = Field(default=64, ge=16, le=256, multiple_of=16)
    filters: tuple[Annotated[int, Field(ge=1, le=512)], ...] = Field((16, 32, 64, 96), min_length=3, max_length=4)


class TumorNetwork(torch.nn.Module):
    """[n, 3, z, y, x] coarse phases to [n, 1, z, y, x] tumor logits.

    The U-Net starts with a stride and predicts the eight voxels of each cell at once, so no layer works at full
    resolution. Batch normalization keeps a voxel's answer independent of how much air its window holds.
    """

    def __init__(self, manifest: NetworkManifest) -> None:
        super().__init__()
        self.manifest = manifest
        levels = len(manifest.filters)
        self.unet = DynUNet(
            3, CHANNELS, 8, [3] * levels, [2] * levels, [2] * (levels - 1), manifest.filters, norm_name="batch"
        )
        torch.nn.init.constant_(self.get_parameter("unet.output_block.conv.conv.bias"), -7)  # tumor is rare

    def forward(self, phases: torch.Tensor) -> torch.Tensor:
        cells = self.unet(channels(phases).contiguous(memory_format=torch.channels_last_3d))
        return pixelshuffle(cells.float(), spatial_dims=3, scale_factor=2)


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
