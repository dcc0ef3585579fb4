"""A command loads only the large libraries that it uses. Each of these costs half a second or more."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support.cohorts import tiny_cohort
from vbiopsy.histology.tiles import write_tile
from vbiopsy.simulate.tables import simulate_tables

NEVER = {"timm", "monai", "torch._dynamo", "lifelines"}


def one_tile(root):
    write_tile(root / "tile.png", np.random.default_rng(0).integers(90, 220, (128, 128, 3), np.uint8), synthetic=False)
    return "vbiopsy.score('tile.png', out='out'); vbiopsy.load_pack().reconstruct([[0.0] * 768])"


def one_study(root):
    tiny_cohort(root, 1)[["pre", "post1", "post2"]].to_csv(root / "one.csv")
    return "assert not vbiopsy.segment('one.csv', out='out', accept_doubtful=True).failures"


def two_tables(root):
    for name, table in vars(simulate_tables(30, 10, 3, "linear")).items():
        table.to_csv(root / f"{name}.csv")
    return "vbiopsy.crossval('radiomics.csv', 'histology.csv', out='out')"


def headers(root):
    tiny_cohort(root, 2).to_csv(root / "two.csv")
    return "vbiopsy.check('two.csv')"


@pytest.mark.parametrize(
    ("job", "unused"),
    [
        (one_tile, {"sklearn", "scipy.stats", "SimpleITK", "numba"}),
        (one_study, {"sklearn", "scipy.stats", "matplotlib"}),
        (two_tables, {"sklearn", "scipy.stats", "SimpleITK", "torch"}),
        (headers, {"torch"}),
    ],
)
def test_a_small_job_leaves_out_what_it_does_not_use(job, unused, tmp_path):
    program = f"import sys, vbiopsy; {job(tmp_path)}; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert not set(ran.stdout.split()) & (NEVER | unused)
