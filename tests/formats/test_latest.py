from pathlib import Path

from vbiopsy.runs.latest import LatestRun


def test_version_1_opens():
    latest = LatestRun.read(Path(__file__).parent / "samples/latest-v1.json")
    assert latest.mask_previews["007"].endswith("05c814e4/preview.json")
    assert latest.own_tiles["007"].endswith("07ada8de/tile.png")
    assert (latest.notices, latest.model) == (("All the patients here are simulated.",), "/study/model")
