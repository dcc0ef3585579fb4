"""`vbiopsy embed`: slides and tiles to bags of features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.embed_jobs import RECORD_FILE, BagJob, Record, make_bag
from vbiopsy.core.device import pick_device
from vbiopsy.core.files import file_digest, file_stems, move_file
from vbiopsy.histology.extractors import load_extractor
from vbiopsy.histology.plan import Plan
from vbiopsy.inputs.bag_plans import STAGE, Plans, plan_bags
from vbiopsy.inputs.space_choice import ChosenSpace, SpaceChoice
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import remembering_pack, settle_pack
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, weights_stamp
from vbiopsy.runs.status import Status, write_status


@dataclass(frozen=True)
class EmbedResult:
    folder: Path
    bags: Mapping[str, Path]
    """By patient, slide or folder of tiles."""
    means: pd.DataFrame
    """Each bag's mean feature vector."""
    statuses: tuple[Status, ...]
    failures: tuple[str, ...]
    """Also the slides that were left out of a bag."""
    headline: str


@command
def embed(
    input: Path | str,
    *,
    out: Path | str,
    pack: Path | str | None = None,
    extractor: str | None = None,
    tile_um: float | None = None,
    tile_px: int | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    workers: int | None = None,
) -> EmbedResult:
    """Write a bag for each slide, each folder of tiles, or each patient of a cohort table.

    `roi` is an annotation file, or a folder of them named as the slides are; without it, slides are used whole.
    `mpp` is the µm per pixel, overriding the headers. Repeating the call redoes only what failed or changed.
    `extractor`, such as `texture:resnet18.a1_in1k`, is used instead of a pack's, on tiles of `tile_um` and `tile_px`.
    """
    config = resolve_config(config, pack=pack, device=device, workers=workers)
    if not extractor:
        config = settle_pack(config, out)
    if not (config.executor.scheduler or config.executor.slurm):
        pick_device(config.device)
    plans = plan_bags(Path(input).absolute(), Path(roi).absolute() if roi else None, mpp, config.histology, Path(out))
    chosen = SpaceChoice(extractor, pack, tile_um, tile_px).resolve(config.pack, config.histology.extractor_weights)
    if extractor:  # The recorded settings must not name a pack whose space the bags are not in.
        config, chosen = config.model_copy(update={"pack": None}), replace(chosen, extractor=None)
    with ResultsFolder(out, "embed", report="status.csv") as folder, remembering_pack(folder, config):
        jobs = _jobs(plans, chosen, config, folder)
        for name in "means.csv", "config.yaml", *(job.bag_name for job in jobs):
            folder.check(name)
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
        write_config(folder, config)
        write_status(folder, result.statuses)
    return result


def _jobs(plans: Plans, chosen: ChosenSpace, config: Config, folder: ResultsFolder) -> list[BagJob]:
    weights = chosen.weights.absolute() if chosen.weights else None
    settings = config.histology.model_copy(update={"extractor_weights": weights})
    loose_weights = weights_stamp(chosen.space, weights)
    shared = chosen.space, settings.model_dump(exclude={"extractor_weights"}), loose_weights, code_digest("histology")
    jobs = []
    for name, stem in file_stems(plans).items():
        if isinstance(plan := plans[name], Plan):
            entry = Entry.of(folder, "embed", name, stem, plan, file_stamps(plan.paths), shared)
            jobs.append(BagJob(name, stem, plan, chosen.space, config.device, settings, entry))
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

    return bool(record.n_tiles) and not record.left_out and all(map(is_there, record.digests, record.digests.values()))


def _publish(job: BagJob, folder: ResultsFolder) -> Record:
    """Move the outputs from the cache to their places, so that no bag is on the disk twice."""
    record = Record.read(job.entry.path / RECORD_FILE)
    for name in record.digests:
        place = folder.claim(name)
        if (job.entry.path / name).is_file():
            move_file(job.entry.path / name, place)
    return record


def _result(folder: Path, plans: Plans, jobs: list[BagJob], records: dict[str, Record], width: int) -> EmbedResult:
    statuses, failures = [], []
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
    return EmbedResult(folder, bags, means, tuple(statuses), tuple(failures), headline)
