import pytest
import torch

from tests.support.generators import random_features, tiny_generator
from vbiopsy.apps.explain.counterfactuals.blending import Blender, change_by_attention, edit_mask

FEATURES = random_features(1)


@pytest.fixture(params=[0, 2], ids=["stored noise", "noise from the features, beyond the canvas"])
def generator(request):
    return tiny_generator(resolution=64, layout_maps=request.param)


def source_and_edit(generator):
    styles = generator.styles(random_features(1, seed=2))
    return generator(FEATURES), generator.synthesize(FEATURES, styles), styles


@pytest.mark.parametrize("share", [0, 1])
def test_an_empty_mask_keeps_the_source_and_a_full_one_gives_the_whole_edit(generator, share):
    *expected, styles = source_and_edit(generator)
    torch.testing.assert_close(
        Blender(generator, FEATURES, torch.full((1, 1, 64, 64), share * 1.0))(styles), expected[share]
    )
    torch.testing.assert_close(generator(FEATURES), expected[0])  # no hook stays


def test_only_the_attended_corner_changes(generator):
    source, edited, styles = source_and_edit(generator)
    attention = torch.zeros(1, 64, 64)
    attention[:, :32, 32:] = 1
    blended = Blender(generator, FEATURES, edit_mask(attention))(styles)
    change, whole = ((image - source).abs()[0].mean(0) for image in (blended, edited))
    assert change[:24, 40:].mean() > 0.5 * whole[:24, 40:].mean()
    assert change[:, :16].mean() < 0.02 * whole.mean()
    assert change[48:].mean() < 0.02 * whole.mean()


def test_change_is_measured_in_the_thirds_with_the_least_and_the_most_evidence():
    after = (torch.arange(9.0) / 127.5).view(1, 1, 3, 3).expand(-1, 3, -1, -1)
    low, high = change_by_attention(torch.zeros_like(after), after, -torch.arange(9.0).view(1, 3, 3))
    assert (float(low), float(high)) == pytest.approx((7, 1))
