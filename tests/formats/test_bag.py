from pathlib import Path

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Origin, read_bag


def test_bag_of_version_1_opens():
    bag = read_bag(Path(__file__).parent / "samples/bag_v1.h5")

    assert bag.features.tolist() == [[0.5, -1.25], [2, 0], [0.125, 3]]
    assert bag.centers_px.tolist() == [[400, 400], [1200, 400], [800, 2400]]
    assert bag.space == FeatureSpace(
        extractor="timm:test_vit", weights_digest="ab" * 32, feature_dim=2, tile_um=400, tile_px=512, input_px=224
    )
    assert bag.origins == (
        Origin(name="a", n_tiles=2, region="annotation", side_px=800, mpp=0.5, bounds_corner=(0, 0)),
        Origin(name="b", n_tiles=1, region="whole slide", side_px=1600, mpp=0.25, mpp_overridden=True),
    )
