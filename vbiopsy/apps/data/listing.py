"""`vbiopsy data list`."""

from dataclasses import dataclass

from vbiopsy.apps.data.catalog import COHORTS
from vbiopsy.apps.data.index import index_is_installed, read_index
from vbiopsy.apps.data.options import ListCohortsOptions
from vbiopsy.apps.data.plan import plan_cohort
from vbiopsy.runs.command import command


@dataclass(frozen=True)
class ListedCohort:
    name: str
    about: str
    licence: str
    n_patients: int | None
    """None, as is the size, without the extra `data`."""
    mri_gb: float | None


@command
def list_cohorts(options: ListCohortsOptions) -> list[ListedCohort]:
    if not index_is_installed():
        return [ListedCohort(each.name, each.about, each.licence, None, None) for each in COHORTS.values()]
    index = read_index([each.collection for each in COHORTS.values()])
    plans = [plan_cohort(each, index) for each in COHORTS.values()]
    return [
        ListedCohort(plan.cohort.name, plan.cohort.about, plan.cohort.licence, len(plan.patients), plan.mri_mb / 1000)
        for plan in plans
    ]
