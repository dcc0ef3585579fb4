"""A file in the place of a cache folder stands for a read-only one, since permissions do not bind root."""

import os
import subprocess
import sys

import pytest

MODULE = """
from vbiopsy.core.kernel import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def run_read_only(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__pycache__").touch()
    (tmp_path / "package/loops.py").write_text(MODULE)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home/.cache")}
    command = [sys.executable, tmp_path / "package/loops.py"]
    return lambda: subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_read_only_package_caches_in_the_users_folder(run_read_only):
    assert run_read_only().stdout.split() == ["42", "0"]
    assert run_read_only().stdout.split() == ["42", "1"]


def test_with_no_writable_folder_it_still_runs_and_says_so(run_read_only, tmp_path):
    (tmp_path / "home").touch()
    ran = run_read_only()
    assert ran.stdout.split() == ["42", "0"]
    assert "NUMBA_CACHE_DIR" in ran.stderr


def test_settings_load_without_the_numerical_libraries():
    script = "import sys, vbiopsy.radiomics as r; r.RadiomicsSettings(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "SimpleITK", "torch"} & set(loaded)


EXTRACTION = """
import numpy as np, SimpleITK as sitk
from vbiopsy.radiomics import extract

voxels = np.random.default_rng(0).gamma(4, 60, (14, 16, 18))
mask = np.pad(np.ones((10, 12, 14), np.uint8), 2)
for name, value in extract(sitk.GetImageFromArray(voxels), sitk.GetImageFromArray(mask)).items():
    print(name, float(value).hex())
"""


def test_the_first_run_gives_the_same_bits_as_later_ones_from_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", EXTRACTION]
    first, second = (subprocess.check_output(command, env=environment, text=True) for _ in range(2))
    assert "glcm_MCC" in first
    assert first.splitlines() == second.splitlines()
