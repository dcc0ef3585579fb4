import os

import pytest

from tests.support.cohorts import tiny_cohort
from vbiopsy.apps.study.run import histology_stage
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.cohort import read_cohort
from vbiopsy.packs.manifest import find_pack
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder


def tell_process(job):
    raise InputError(str(os.getpid()))


@pytest.mark.parametrize(
    ("added", "limits", "settings", "in_this_process"),
    [
        ("more.JPG", {}, {}, True),
        ("slide.svs", {}, {}, False),
        ("more.jpg", {"FEW_TILES": 2}, {}, False),
        ("more.jpg", {"FEW_TILES_BYTES": 100}, {}, False),
        ("more.jpg", {}, {"workers": 1}, False),
    ],
)
def test_a_few_plain_tiles_start_no_worker(added, limits, settings, in_this_process, tmp_path, monkeypatch):
    for name, value in {"_embed": tell_process, **limits}.items():
        monkeypatch.setattr(histology_stage, name, value)
    table = tiny_cohort(tmp_path, 2)
    table.to_csv(tmp_path / "two.csv")
    (tmp_path / table["histology"].iloc[1] / added).touch()
    cohort, config = read_cohort(tmp_path / "two.csv"), resolve_config(**settings)
    with ResultsFolder(tmp_path / "out", "run", report="status.csv") as folder:
        failed = histology_stage.embed_targets(cohort, folder, config, find_pack("pancancer")).failed
    processes = [int(status.message) for status in failed.values()]
    assert (processes == [os.getpid()] * 2) == in_this_process
