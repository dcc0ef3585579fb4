"""The options of `vbiopsy data`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vbiopsy.apps.data import cli
from vbiopsy.apps.data.catalog import COHORTS
from vbiopsy.core.option import Option
from vbiopsy.runs.options import Options, PackName


class ListCohortsOptions(Options):
    """List the public cohorts that can be pulled."""

    COMMAND = "data list"
    FUNCTION = "list_cohorts"
    SECTIONS = ()

    def present(self, result: Any) -> None:
        cli.show_cohorts(result)


class PullCohortOptions(Options):
    """Download a public cohort, and write its cohort table.

    It comes from the NCI Imaging Data Commons, which needs no account. Repeat the command to resume.
    """

    COMMAND = "data pull"
    FUNCTION = "pull_cohort"
    SECTIONS = ()

    name: Annotated[str, Option("NAME", f"One of the public cohorts: {', '.join(COHORTS)}.", argument=True)]
    out: Annotated[Path, Option("DIR")]
    """Folder for the images and cohort.csv."""
    patients: Annotated[int | None, Option("N", default="all")] = Field(None, ge=1)
    """Take only this many patients. A larger number later adds to the same ones."""
    dry_run: bool = False
    """Write plan.csv and state the size, with no use of the network."""
    pack: Annotated[PackName, Option(help="The pack whose tiles decide how fine a level of each slide is fetched.")]

    def present(self, result: Any) -> None:
        cli.show_pull(result)
