"""`vbiopsy embed`: slides and tiles to bags of features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.embed_jobs import RECORD_FILE, BagJob, Record, make_bag
from vbiopsy.apps.slides.options import EmbedOptions
from vbiopsy.core.device import pick_device
from vbiopsy.core.files import file_digest, file_stems, move_file
from vbiopsy.core.tables import is_table
from vbiopsy.histology.extractors import load_extractor
from vbiopsy.histology.plan import Plan
from vbiopsy.histology.source import is_auto
from vbiopsy.inputs.bag_plans import STAGE, Plans, plan_bags
from vbiopsy.inputs.space_choice import ChosenSpace, SpaceChoice
from vbiopsy.packs.tumor import TumorScore, find_tumor_score
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import remembering_pack, settle_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, weights_stamp
from vbiopsy.runs.status import STATUS_FILE, Status, write_status
from vbiopsy.runs.tile_store import TileStore
from vbiopsy.runs.tumor_key import tumor_score_key

_CODE = ("apps/slides/embed_jobs.py", "core", "histology", "learn", "runs/worker_extractor.py")


@dataclass(frozen=True, eq=False)
class EmbedResult(Result):
    """Its failures also name the slides that were left out of a bag."""

    bags: Mapping[str, Path]
    """By patient, slide or folder of tiles."""
    means: pd.DataFrame
    """Each bag's mean feature vector."""
    statuses: tuple[Status, ...]


@command
def embed(options: EmbedOptions) -> EmbedResult:
    # With an extractor, the recorded settings must not name a pack whose space the bags are not in.
    without_pack = options.config.model_copy(update={"pack": None})
    config = without_pack if options.extractor else settle_pack(options.config, options.out)
    if not (config.executor.scheduler or config.executor.slurm):
        pick_device(config.device)
    roi = options.roi.absolute() if options.roi and not is_auto(options.roi) else options.roi
    plans = plan_bags(options.input.absolute(), roi, options.mpp, config.histology, options.out)
    named_pack = options.pack if options.was_given("pack") else None
    choice = SpaceChoice(options.extractor, named_pack, options.tile_um, options.tile_px)
    chosen = replace(choice.resolve(config.pack, config.histology.extractor_weights), extractor=None)
    tumor_score = _tumor_score(plans, config)
    folder = Results(options.with_config(config), "means.csv", report=STATUS_FILE)
    with folder, remembering_pack(folder, config):
        jobs = _jobs(plans, chosen, tumor_score, config, folder, of_patients=is_table(options.input))
        for job in jobs:
            folder.check(job.bag_name)
        records = {job.name: _publish(job, folder) for job in jobs if _is_finished(job, folder)}
        pending = [job for job in jobs if job.name not in records]
        if any(job.plan.kind != "bag" for job in pending):
            # Here it is downloaded once, and missing weights are one error instead of one for each slide.
            load_extractor(chosen.space, chosen.weights)
        # One worker has all the cores for its extractor, and holds the only copy of it.
        for job, outcome in run_each(make_bag, pending, config, "Embedding", default_most=1):
            records[job.name] = (
                Record(message=outcome.message) if isinstance(outcome, Failure) else _publish(job, folder)
            )
        result = _result(folder.path, plans, jobs, records, chosen.space.feature_dim)
        folder.write_table("means.csv", result.means.reset_index())
        folder.write_config()
        write_status(folder, result.statuses)
    return result


def _tumor_score(plans: Plans, config: Config) -> TumorScore | None:
    if not any(isinstance(plan, Plan) and plan.is_auto for plan in plans.values()):
        return None
    # With --extractor there is no pack, and local weights are that extractor's.
    settings = config.histology if config.pack else config.histology.model_copy(update={"extractor_weights": None})
    return find_tumor_score(config.pack, settings)


def _jobs(
    plans: Plans,
    chosen: ChosenSpace,
    tumor_score: TumorScore | None,
    config: Config,
    folder: ResultsFolder,
    *,
    of_patients: bool,
) -> list[BagJob]:
    weights = chosen.weights.absolute() if chosen.weights else None
    settings = config.histology.model_copy(update={"extractor_weights": weights})
    loose_weights = weights_stamp(chosen.space, weights)
    shared = (
        chosen.space,
        settings.model_dump(exclude={"extractor_weights", "mean_tolerance"}),
        loose_weights,
        code_digest(*_CODE),
    )
    chooser = tumor_score_key(tumor_score) if tumor_score else None
    store = TileStore(folder.path.resolve())
    jobs = []
    for name, stem in file_stems(plans).items():
        plan = plans[name]
        if isinstance(plan, Plan):
            auto = (chooser, of_patients) if plan.is_auto else None
            entry = Entry.of(folder, "embed", name, stem, plan, file_stamps(plan.paths), auto, shared)
            score = tumor_score if plan.is_auto else None
            jobs.append(
                BagJob(name, stem, plan, chosen.space, config.device, settings, entry, store, score, of_patients)
            )
    return jobs


def _is_finished(job: BagJob, folder: ResultsFolder) -> bool:
    """A slide that could not be read is tried again, since the fault may have been the network's."""
    if not job.entry.done:
        return False
    record = Record.read(job.entry.path / RECORD_FILE)

    def is_there(name: str, digest: str) -> bool:
        return any(
            (root / name).is_file() and file_digest(root / name) == digest for root in (job.entry.path, folder.path)
        )

    return record.is_final and all(map(is_there, record.digests, record.digests.values()))


def _publish(job: BagJob, folder: ResultsFolder) -> Record:
    """Move the outputs from the cache to their places, so that no bag is on the disk twice."""
    record = Record.read(job.entry.path / RECORD_FILE)
    for name in record.digests:
        place = folder.claim(name)
        if (job.entry.path / name).is_file():
            move_file(job.entry.path / name, place)
    return record


def _result(folder: Path, plans: Plans, jobs: list[BagJob], records: dict[str, Record], width: int) -> EmbedResult:
    statuses = []
    failures = []
    for name, plan in plans.items():
        record = Record(message=plan.message) if isinstance(plan, Status) else records[name]
        if record.n_tiles:
            statuses.append(Status(name, message=record.message))
            failures += [f"{name}: left out: {why}" for why in record.left_out]
        else:
            statuses.append(plan if isinstance(plan, Status) else Status(name, "failed", STAGE, record.message))
            failures.append(f"{name}: {record.message}")
    bags = {job.name: folder / job.bag_name for job in jobs if records[job.name].n_tiles}
    means = pd.DataFrame(
        np.array([records[name].mean for name in bags], np.float32).reshape(-1, width),
        pd.Index(bags, name="patient", dtype=object),
        [f"Feature_{index}" for index in range(width)],
    )
    n_tiles = sum(records[name].n_tiles for name in bags)
    headline = f"Made {len(bags)} of {len(plans)} bags, with {n_tiles:,} tiles in all."
    return EmbedResult(folder, headline, tuple(failures), bags, means, tuple(statuses))
