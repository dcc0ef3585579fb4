"""`vbiopsy train segmenter`."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from vbiopsy.apps.segmenter.data import cohort_data, simulated_cubes, simulated_data, simulated_overviews
from vbiopsy.apps.segmenter.options import TrainSegmenterOptions
from vbiopsy.apps.segmenter.report import training_section
from vbiopsy.apps.segmenter.trial import trial_table, try_segmenter
from vbiopsy.core.device import pick_device
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.progress import track
from vbiopsy.learn.learner import Resume
from vbiopsy.mri.segment.folders import BUNDLED, segmenter_digest
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network import TumorNetwork, load_network, new_network, save_network, weights_of
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.segment.training import CHECKPOINT_STEPS, train_anatomy, train_close_look, train_tumors
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Section
from vbiopsy.report.words import counted
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results

SIMULATED_NOTICE = "Every study here is simulated. Accuracy on real scans will be lower."


@dataclass(frozen=True, eq=False)
class TrainedSegmenter(Result):
    held_out: pd.DataFrame
    """The table in held_out.csv."""
    sections: tuple[Section, ...]

    @property
    def segmenter(self) -> Path:
        """What to give as `--segmenter`."""
        return self.folder / "segmenter"


@command
def train_segmenter(options: TrainSegmenterOptions) -> TrainedSegmenter:
    config = options.config
    settings = options.training
    device = pick_device(options.device)
    network = _starting_network(options)
    voxel_mm = network.manifest.voxel_mm

    with Results(options, "segmenter", "held_out.csv") as folder:
        if options.cohort:
            data = cohort_data(options.cohort, folder, config, voxel_mm, options.accept_doubtful)
        else:
            data = simulated_data(config, voxel_mm)
        start = settings.start, segmenter_digest(SegmentationSettings())
        resume = Resume(folder.private, "segmenter", [data.key, start], CHECKPOINT_STEPS)
        losses = {}
        if settings.start == "random" and not options.cohort:
            overviews = simulated_overviews(config.seed, voxel_mm)
            anatomy = replace(resume, name="anatomy")
            losses["anatomy"] = train_anatomy(network, overviews, settings, anatomy, config.seed, device)
        losses["tumors"] = train_tumors(network, data.volumes, settings, resume, config.seed, device)
        if settings.second_look_studies:
            first_look = NetworkSegmenter(network.manifest, weights_of(network), device)
            cubes = simulated_cubes(config.seed, first_look, settings.second_look_studies)
            identity = [resume.identity, settings.steps, settings.second_look_studies]
            close = replace(resume, name="close", identity=identity)
            losses["close look"] = train_close_look(network, cubes, settings, close, config.seed, device)
        else:  # it has learnt to correct another network, on simulated studies
            network.drop_close_look()
        with atomic_folder(folder.claim("segmenter")) as temporary:
            save_network(network, temporary)

        segmenter = NetworkSegmenter(network.manifest, weights_of(network), device)
        trials = [try_segmenter(segmenter, case) for case in track(data.held_out, "Held-out studies")]
        table = trial_table(trials)
        previews = {
            trial.patient: trial.preview.model_copy(update={"notes": (f"Dice {trial.accuracy.dice:.2f}",)})
            for trial in sorted(trials, key=lambda trial: trial.accuracy.dice)
            if trial.preview
        }
        close_look = f"Its close look was then trained on simulated studies (n = {settings.second_look_studies})"
        trained = f"Trained for {counted(settings.steps, 'step')} on {data.description}"
        description = f"{trained}. {close_look if network.close else 'It has no close look'}"
        sections = [training_section(description, losses, table), masks_section(previews)]
        if data.reviewed.waiting:
            sections.append(replace(masks_section(data.reviewed.waiting), title="Masks that need review"))
        folder.write_table("held_out.csv", table)
        failures = tuple(str(status) for status in data.statuses if status.is_open)
        left_out = [f"{len(failures)} patients could not be used; status.csv says why."] if failures else []
        if options.cohort:
            folder.finish("Segmenter", sections, [*left_out, *data.reviewed.sentences], data.statuses)
        else:
            folder.finish("Segmenter", sections, [SIMULATED_NOTICE])
    headline = f"{_accuracy(table)} Use it with --segmenter {folder.path / 'segmenter'}"
    headline = "\n".join([headline, *data.reviewed.sentences])
    return TrainedSegmenter(folder.path, headline, failures, table, tuple(sections))


def _starting_network(options: TrainSegmenterOptions) -> TumorNetwork:
    if options.training.start == "random" and not options.cohort:
        return new_network(NetworkManifest(), options.config.seed)
    network = load_network(BUNDLED)
    if options.training.start == "random":  # tumor masks cannot teach the anatomy, so that part stays
        network.unet = new_network(network.manifest, options.config.seed).unet
    return network


def _accuracy(held_out: pd.DataFrame) -> str:
    hd95_mm = held_out["hd95_mm"].dropna()
    distance = f"median HD95 {hd95_mm.median():.1f} mm" if len(hd95_mm) else "no tumor found"
    return f"Mean Dice {held_out['dice'].mean():.2f}, {distance}, on {len(held_out)} held out."
