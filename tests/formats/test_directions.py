from pathlib import Path

import numpy as np

from vbiopsy import FeatureSpace
from vbiopsy.apps.explain.methods.directions import load_directions


def test_stored_directions_give_their_stored_values():
    space = FeatureSpace(extractor="timm:test_vit", feature_dim=3, tile_um=32, tile_px=32, input_px=16)
    grade, component = load_directions(Path(__file__).parent / "samples" / "directions-v1.json", space)
    assert (grade.name, grade.meaning, grade.logistic) == ("grade: high", "high rather than low", (2.0, -0.5))
    np.testing.assert_array_equal(grade.walk(np.ones(3), np.array([2])), [[2, -1, 1.5]])
    assert (component.name, component.logistic) == ("component 1", None)
