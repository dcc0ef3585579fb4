"""The simulated cohorts of the prognostic model's benchmark, so that tests and benchmark draw the same ones."""

import runpy
from pathlib import Path

_BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/prognosis_null.py"))
CASES = _BENCHMARK["CASES"]
simulate = _BENCHMARK["simulate"]
