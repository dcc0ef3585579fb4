"""Help, settings, public cohorts and packs. No case uses the network."""

from pathlib import Path

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.inputs.published import SCORERS, SNAPSHOT, write_published
from benchmarks.commands.job import Job


def published(at: Setup) -> Path:
    """At ten times, it has about as many scorers as the real one."""
    return at.input(write_published, at.count(2, 78), at.fixed(8, 512))


def pull_cohort(at: Setup) -> Job:
    """Only the plan: a download would time the network."""
    return Job("data pull", "ispy2", patients=at.count(2, 20), dry_run=True)


def pull_pack(at: Setup) -> Job:
    """From files at hand, and without the check, which would download the extractor."""
    return Job("models pull", "histoxgan-ctranspath", archive=published(at), check=False)


def import_pack(at: Setup) -> Job:
    folder = published(at)
    return Job("models import", folder / SNAPSHOT, extractor="ctranspath", scorers=folder / SCORERS, check=False)


CASES = [
    Case("help", lambda at: Job("--help"), grows=False, repeats=False),
    Case("config", lambda at: Job("config"), grows=False, repeats=False),
    Case("data-list", lambda at: Job("data list"), grows=False, repeats=False, in_old=False),
    Case("data-pull", pull_cohort, in_old=False),
    Case("models-list", lambda at: Job("models list"), grows=False, repeats=False),
    Case("models-show", lambda at: Job("models show", at.pack), grows=False, repeats=False),
    Case("models-pull", pull_pack),
    # It takes only a new folder.
    Case("models-import", import_pack, repeats=False),
]
