"""Every pipeline runs with --quick on the public data, and leaves a page."""

import runpy
import sys
from pathlib import Path

import pytest

PIPELINES = sorted((Path(__file__).parents[1] / "pipelines").glob("*.py"))


@pytest.mark.parametrize("script", PIPELINES, ids=lambda script: script.stem)
def test_a_quick_run_leaves_a_report_with_results(script, shared, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script.name, "--data", str(shared / "data"), "--out", str(tmp_path), "--quick"])
    monkeypatch.syspath_prepend(script.parent)
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(script), run_name="__main__")
    assert ended.value.code == 0
    assert "<table" in (tmp_path / "report.html").read_text(encoding="utf-8")
