from types import SimpleNamespace

import pytest
import torch
from timm.models import SwinTransformer, VisionTransformer
from torch import nn
from torch.nn import functional

from tests.support.mappers import tiny_trunk
from vbiopsy import InputError
from vbiopsy.apps.explain.counterfactuals.cam import attention, grad_cam, on_tile
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.learn.seeding import seeded

IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1


def of_tiles(network):
    return Predictor("score", None, "tiles", lambda images: network(images).flatten(1)[:, 0])


def enlarged(maps, side_px=32):
    return functional.interpolate(maps[:, None], side_px, mode="bilinear")[:, 0]


def pooled_cnn():
    with seeded():
        first, last = (nn.Conv2d(3, 5, 4, 4), nn.Linear(5, 1))
    return nn.Sequential(first, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten(), last)


def test_under_a_pooled_linear_head_it_is_the_class_activation_map():
    network = pooled_cnn()
    activation_map = torch.einsum("c,nchw->nhw", network[-1].weight[0], network[:2](IMAGES))
    found = grad_cam(of_tiles(network), IMAGES)
    torch.testing.assert_close(found.evidence * 8**2, enlarged(activation_map))
    torch.testing.assert_close(found.outputs, network(IMAGES)[:, 0])
    assert found.layer == "1"


def test_a_transformer_with_a_class_token_is_mapped_before_its_last_attention():
    shape = {"img_size": 32, "patch_size": 8, "embed_dim": 12, "depth": 2, "num_heads": 2, "reg_tokens": 4}
    with seeded():
        network, kept = VisionTransformer(num_classes=1, **shape).eval(), []
    with network.blocks[-1].norm1.register_forward_hook(lambda *call: kept.append(call[2])):
        (gradient,) = torch.autograd.grad(network(IMAGES).sum(), kept)
    expected = enlarged((kept[0][:, 5:] * gradient[:, 5:].mean(1, keepdim=True)).sum(2).view(2, 4, 4))
    found = grad_cam(of_tiles(network), IMAGES)
    assert found.layer == "blocks.1.norm1"
    torch.testing.assert_close(found.evidence / expected.std(), expected / expected.std(), atol=1e-4, rtol=0)


def test_maps_with_the_channels_last_are_read_as_such():
    shape = {"img_size": 32, "embed_dim": 6, "depths": (1, 1), "num_heads": (1, 2), "window_size": 4}
    with seeded():
        network = SwinTransformer(num_classes=1, **shape).eval()
    activation_map = network.forward_features(IMAGES) @ network.head.fc.weight[0]
    torch.testing.assert_close(grad_cam(of_tiles(network), IMAGES).evidence * 4**2, enlarged(activation_map))


def test_a_map_too_coarse_to_tell_places_is_passed_over_unless_it_is_named():
    predictor = of_tiles(nn.Sequential(tiny_trunk(), nn.AdaptiveAvgPool1d(1)))
    assert grad_cam(predictor, IMAGES).layer == "0.layer2"
    assert grad_cam(predictor, IMAGES, "layer3").layer == "0.layer3"
    with pytest.raises(InputError, match=r"no layer 'layer9'.*0\.layer3"):
        grad_cam(predictor, IMAGES, "layer9")


def test_a_model_of_features_is_mapped_on_the_window_that_the_extractor_sees():
    network = pooled_cnn()
    pack = SimpleNamespace(space=SimpleNamespace(window_px=16), extractor=lambda x: network[:-1](x[..., 8:24, 8:24]))
    evidence = grad_cam(Predictor("score", pack, "features", lambda x: network[-1](x)[:, 0]), IMAGES).evidence
    torch.testing.assert_close(evidence, grad_cam(of_tiles(network), IMAGES[..., 8:24, 8:24]).evidence)
    against = on_tile(attention(evidence - 100), 32)  # what is unseen must not outrank evidence against the call
    assert against[:, 8:24, 8:24].sum() == pytest.approx(float(against.sum()))
    assert against.max() == 1


def test_a_model_with_no_map_is_mapped_on_its_pixels():
    found = grad_cam(of_tiles(lambda images: images[:, 1].mean((1, 2))[:, None]), IMAGES)
    torch.testing.assert_close(found.evidence * 32**2, IMAGES[:, 1])
    assert found.layer == "input"


def test_a_model_with_no_gradient_is_refused_and_no_hook_stays():
    network = pooled_cnn()
    with pytest.raises(InputError, match="no_grad and detach"):
        grad_cam(of_tiles(lambda images: network(images).detach()), IMAGES)
    assert not nn.modules.module._global_forward_hooks


def test_attention_spans_the_evidence_for_the_call_or_else_the_least_against_it():
    evidence = torch.tensor([[[-3.0, 1, 2]], [[-5, -3, -1]], [[0, 0, 0]]])
    assert attention(evidence)[:, 0].tolist() == [[0, 0.5, 1], [0, 0.5, 1], [0, 0, 0]]
    assert attention(evidence[:1] / 2, like=evidence[:1]).tolist() == [[[0, 0.25, 0.5]]]
