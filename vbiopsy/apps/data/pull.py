"""`vbiopsy data pull`: plan, look up, download and verify, then write the cohort table."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.data.about import overview, read_me, size_in_words
from vbiopsy.apps.data.bucket import CONNECTIONS, Buckets
from vbiopsy.apps.data.catalog import find_cohort
from vbiopsy.apps.data.index import read_index
from vbiopsy.apps.data.options import PullCohortOptions
from vbiopsy.apps.data.patient import PatientPull
from vbiopsy.apps.data.plan import Plan, plan_cohort, require_patients
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import announce, console, track
from vbiopsy.packs.manifest import find_pack, read_manifest
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import settle_pack
from vbiopsy.runs.status import STATUS_FILE, write_status

PLAN_FILE = "plan.csv"
COHORT_FILE = "cohort.csv"
README_FILE = "README.txt"
SPARE_SHARE = 0.05
"""Of the disk's room, for masks and for the blocks that small files waste."""
_AFTER_THE_PLAN = (COHORT_FILE, README_FILE, STATUS_FILE)
_COLUMNS = ("patient", "dce", "series", "mask", "histology", "roi", "mpp", "site")


@dataclass(frozen=True, eq=False)
class PulledCohort:
    folder: Path
    headline: str
    failures: tuple[str, ...]
    plan: pd.DataFrame
    cohort: Path | None
    """The cohort table, for `run` or `train segmenter`. None after a dry run."""


@command
def pull_cohort(options: PullCohortOptions) -> PulledCohort:
    cohort = find_cohort(options.name)
    plan = plan_cohort(cohort, read_index([cohort.collection])).first(options.patients)
    require_patients(plan)
    announce(overview(plan))
    needed_mpp = _needed_mpp(options.config) if cohort.has_slides else 0.0
    outputs = () if options.dry_run else _AFTER_THE_PLAN
    with ResultsFolder(options.out, options.COMMAND, *outputs, report=PLAN_FILE) as folder:
        table = plan.table({})
        folder.write_table(PLAN_FILE, table)
        if not options.dry_run:
            return _pull(plan, folder, needed_mpp)
        for name in _AFTER_THE_PLAN:
            folder.keep(name)
    free = size_in_words(shutil.disk_usage(options.out).free / 1e6)
    return PulledCohort(folder.path, f"Nothing was downloaded. The disk has {free} free.", (), table, None)


def _needed_mpp(config: Config) -> float:
    space = read_manifest(find_pack(settle_pack(config, None).pack)).space
    needed_mpp = space.tile_um / space.tile_px
    announce(f"Its tiles need {needed_mpp:.2g} µm a pixel. A scan at 40× has levels of about 0.25, 1 and 4.")
    return needed_mpp


def _pull(plan: Plan, folder: ResultsFolder, needed_mpp: float) -> PulledCohort:
    with ThreadPoolExecutor(CONNECTIONS) as threads, Buckets() as buckets:
        buckets.require_reachable(plan.series[0].bucket)
        pulls = [PatientPull(patient, plan.cohort, folder.path, buckets) for patient in plan.patients]
        list(track(threads.map(lambda pull: pull.look_up(needed_mpp), pulls), "Listing files", len(pulls)))
        levels_mb = {
            pull.plan.slide.uid: pull.level.file.size / 1e6 for pull in pulls if pull.plan.slide and pull.level
        }
        table = plan.table(levels_mb)
        folder.write_table(PLAN_FILE, table)
        _require_room(sum(pull.missing_bytes for pull in pulls), folder.path)
        for number, pull in enumerate(track(pulls, "Downloading patients"), 1):
            pull.fetch(threads)
            if not console.is_terminal:
                announce(f"{number} of {len(pulls)}: {pull.plan.patient} {pull.status.status}")
    write_status(folder, [pull.status for pull in pulls])
    failures = tuple(str(pull.status) for pull in pulls if pull.problems)
    rows = _cohort_table(pulls)
    if rows.empty:
        raise InputError(f"no patient could be fetched ({failures[0]}); see {folder.path / STATUS_FILE}")
    folder.write_text(README_FILE, read_me(plan))
    path = folder.write_table(COHORT_FILE, rows)
    return PulledCohort(folder.path, _headline(plan, rows, path), failures, table, path)


def _require_room(needed_bytes: int, folder: Path) -> None:
    needed = size_in_words(needed_bytes / 1e6)
    free_bytes = shutil.disk_usage(folder).free
    if needed_bytes > (1 - SPARE_SHARE) * free_bytes:
        raise InputError(
            f"{needed} are to be fetched, and the disk of {folder} has {size_in_words(free_bytes / 1e6)} free",
            "free some, choose another --out, or take fewer with --patients",
        )
    announce(f"Still to fetch: {needed}.")


def _cohort_table(pulls: Sequence[PatientPull]) -> pd.DataFrame:
    table = pd.DataFrame([pull.row for pull in pulls if pull.row], columns=_COLUMNS)
    return table.mask(table == "").dropna(axis="columns", how="all")


def _headline(plan: Plan, rows: pd.DataFrame, path: Path) -> str:
    column, what = ("histology", "a slide") if plan.cohort.has_slides else ("mask", "a mask")
    count = rows[column].notna().sum() if column in rows else 0
    return f"Wrote {path}: {len(rows)} of {len(plan.patients)} patients, {count} with {what}."
