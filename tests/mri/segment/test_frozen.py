from pathlib import Path

import pytest
import torch
from monai.networks.utils import pixelshuffle

from vbiopsy.mri.segment.folders import BUNDLED
from vbiopsy.mri.segment.frozen import FrozenUNet, voxels_of
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network import load_network, logits_of, new_network, weights_of

FIRST_RELEASE = Path(__file__).parents[2] / "formats/samples/segmenter-v1"
NETWORKS = {
    "bundled": lambda: load_network(BUNDLED),
    "first release": lambda: load_network(FIRST_RELEASE),
    "three levels": lambda: new_network(NetworkManifest(filters=(8, 12, 16), anatomy_filters=(8, 8, 8))).eval(),
}


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_the_frozen_networks_give_monais_logits(name):
    network = NETWORKS[name]()
    manifest = network.manifest
    parts = {"unet": manifest.filters, "anatomy": manifest.anatomy_filters, "close": manifest.close_filters}
    for part in filter(parts.get, parts):
        by_monai = network.get_submodule(part)
        inputs = by_monai.input_block.conv1.conv.in_channels
        channels = torch.rand(2, inputs, 16, 32, 48, generator=torch.Generator().manual_seed(0))
        frozen = FrozenUNet(weights_of(network), part, len(parts[part]), torch.device("cpu"))
        torch.testing.assert_close(frozen(channels), logits_of(by_monai, channels), atol=1e-3, rtol=1e-4)


def test_cells_are_spread_as_monai_spreads_them():
    cells = torch.arange(2 * 24 * 2 * 3 * 4.0).reshape(2, 24, 2, 3, 4)
    assert torch.equal(voxels_of(cells), pixelshuffle(cells, spatial_dims=3, scale_factor=2))
