"""test_NAME.py checks the figures of `pipelines/NAME.py --quick` on the public data.

A quick run learns little. So the checks are counts from the data's own labels, figures worked out again from the
predictions, and signals so strong that no seed should lose them.
"""

import runpy
import sys
from pathlib import Path

import pytest

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="module")
def out(request, data, tmp_path_factory):
    """The results of the pipeline that the test's file is named for."""
    script = PIPELINES / request.path.name.removeprefix("test_")
    folder = tmp_path_factory.mktemp(script.stem)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [script.name, "--data", str(data), "--out", str(folder), "--quick"])
        patch.syspath_prepend(PIPELINES)
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(script), run_name="__main__")
    assert ended.value.code == 0
    return folder


@pytest.fixture(scope="module")
def starter_held_out():
    """The groups and slides that the starter pack never saw."""
    lines = (PIPELINES / "starter/held_out.csv").read_text(encoding="utf-8").splitlines()
    return {line.split(",")[-1] for line in lines[1:]}
