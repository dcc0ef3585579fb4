"""What `vbiopsy data` prints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import echo

from vbiopsy.runs.present import finish

if TYPE_CHECKING:
    from vbiopsy.apps.data.listing import ListedCohort
    from vbiopsy.apps.data.pull import PulledCohort


def show_cohorts(cohorts: Sequence["ListedCohort"]) -> None:
    echo(f"{'name':10}  {'patients':>8}  {'MRI, GB':>7}  {'licence':9}  holds")
    for each in cohorts:
        size = "" if each.mri_gb is None else f"{each.mri_gb:.0f}"
        echo(f"{each.name:10}  {each.n_patients or '':>8}  {size:>7}  {each.licence:9}  {each.about}")
    if any(each.n_patients is None for each in cohorts):
        echo("\nCounting and pulling need an extra. In the vbiopsy folder, run: pip install '.[data]'")
    echo("\nSee what one takes with `vbiopsy data pull NAME --out DIR --dry-run`.")


def show_pull(result: "PulledCohort") -> None:
    finish(result, report="README.txt" if result.cohort else "plan.csv")
