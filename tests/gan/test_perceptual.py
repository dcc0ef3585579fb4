import pytest
import timm
import torch

from tests.support.perceptual import filled_vgg, image_pairs
from vbiopsy import InputError
from vbiopsy.gan.perceptual import Dists, Lpips

# What lpips 0.1.4 and DISTS-pytorch 0.1 give on the same network and images, with learned and with equal weights.
AUTHORS = {
    (Lpips, True): [0.0127711, 0.1559930, 0.1174456],
    (Dists, True): [0.0299477, 0.0706193, 0.1958253],
    (Lpips, False): [0.1292991, 1.4447874, 1.2505707],
    (Dists, False): [0.0360383, 0.0624446, 0.2396431],
}


@pytest.mark.parametrize("published", [True, False])
def test_distances_are_those_of_their_authors_packages(published):
    network = filled_vgg(published)
    for kind in Dists, Lpips:  # In this order, since DISTS must leave the network's pooling as it found it.
        assert kind(network)(*image_pairs()).tolist() == pytest.approx(AUTHORS[kind, published], abs=2e-5)


@pytest.mark.parametrize("kind", [Lpips, Dists])
def test_a_blank_tile_is_at_no_distance_from_itself_and_has_a_finite_gradient(kind):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        distance = kind(timm.create_model("test_resnet"), stages=3).train()
    blank, other = torch.ones(3, 3, 32, 32, requires_grad=True), image_pairs()[1]
    assert distance(blank, blank).tolist() == pytest.approx([0, 0, 0], abs=1e-6)
    (gradient,) = torch.autograd.grad(distance(blank, other).sum(), blank)
    assert gradient.isfinite().all()
    assert gradient.any()
    assert not any(layer.training for layer in distance.modules())


def test_a_transformer_and_unlike_sizes_are_refused():
    with pytest.raises(InputError, match="VGG or a ResNet, got a VisionTransformer"):
        Lpips(timm.create_model("test_vit"))
    with pytest.raises(InputError, match="resize one set"):
        Lpips(timm.create_model("test_resnet"))(torch.zeros(1, 3, 32, 32), torch.zeros(1, 3, 16, 16))
