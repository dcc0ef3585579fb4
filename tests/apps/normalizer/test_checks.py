from unittest.mock import Mock

import numpy as np

from vbiopsy.apps.normalizer.checks import Restained


def test_glass_that_the_normalizer_tints_is_not_counted_as_tissue():
    tiles = np.full((2, 8, 8, 3), 245, np.uint8)
    tiles[:, :4] = (170, 90, 160)
    tinted = tiles.copy()
    tinted[:, 4:] = (235, 200, 225)
    restained = Restained.of(tiles, Mock(normalize=Mock(return_value=tinted)))
    np.testing.assert_array_equal(restained.colors_after, restained.colors_before)

    tinted[:, :4] = 250  # tissue that it bleaches still counts
    bleached = Restained.of(tiles, Mock(normalize=Mock(return_value=tinted)))
    assert len(bleached.colors_after) == len(bleached.colors_before)
    assert bleached.colors_after[:, 0].min() > 95
