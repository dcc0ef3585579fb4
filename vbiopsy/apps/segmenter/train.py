"""`vbiopsy train segmenter`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.segmenter.data import cohort_data, simulated_data
from vbiopsy.apps.segmenter.report import training_section
from vbiopsy.apps.segmenter.trial import trial_table, try_segmenter
from vbiopsy.core.device import pick_device
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.progress import track
from vbiopsy.mri.segment.folders import BUNDLED, segmenter_digest
from vbiopsy.mri.segment.network import NetworkManifest, load_network, new_network, save_network
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.segment.training import train_network
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Section, render_page
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.resume import fingerprint
from vbiopsy.runs.status import write_status

SIMULATED_NOTICE = "Every study here is simulated. Accuracy on real scans will be lower."


@dataclass(frozen=True, eq=False)
class TrainedSegmenter:
    folder: Path
    held_out: pd.DataFrame
    """The table in held_out.csv."""
    sections: tuple[Section, ...]
    failures: tuple[str, ...]

    @property
    def segmenter(self) -> Path:
        """What to give as `--segmenter`."""
        return self.folder / "segmenter"

    @property
    def headline(self) -> str:
        dice, hd95_mm = self.held_out["dice"], self.held_out["hd95_mm"].dropna()
        distance = f"median HD95 {hd95_mm.median():.1f} mm" if len(hd95_mm) else "no tumor found"
        accuracy = f"Mean Dice {dice.mean():.2f}, {distance}, on {len(dice)} held out."
        return f"{accuracy} Use it with --segmenter {self.segmenter}"


@command
def train_segmenter(
    cohort: str | Path | None = None,
    *,
    out: str | Path,
    steps: int | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> TrainedSegmenter:
    """Train on a cohort's masks or, with no cohort, on simulated studies. The same call resumes a stopped run."""
    config = resolve_config(config, seed=seed, device=device, workers=workers)
    if steps is not None:
        config = resolve_config(config, segmentation={"training": dict(config.segmentation.training, steps=steps)})
    settings, on = config.segmentation.training, pick_device(config.device)
    network = load_network(BUNDLED) if settings.start == "bundled" else new_network(NetworkManifest(), config.seed)
    voxel_mm = network.manifest.voxel_mm

    with ResultsFolder(out, "train segmenter") as folder:
        for name in ("segmenter", "held_out.csv", "status.csv", "config.yaml"):
            folder.check(name)
        data = cohort_data(Path(cohort), folder, config, voxel_mm) if cohort else simulated_data(config, voxel_mm)
        checkpoint = folder.private / "checkpoints" / f"{_run_key(data.key, config)}.safetensors"
        losses = train_network(
            network, data.volume_at, settings, checkpoint, steps_a_study=data.steps_a_study, seed=config.seed, device=on
        )
        with atomic_folder(folder.claim("segmenter")) as temporary:
            save_network(network, temporary)

        segmenter = NetworkSegmenter(network, on)
        trials = [try_segmenter(segmenter, case) for case in track(data.held_out, "Held-out studies")]
        table = trial_table(trials)
        previews = {
            trial.patient: trial.preview.model_copy(update={"notes": (f"Dice {trial.accuracy.dice:.2f}",)})
            for trial in sorted(trials, key=lambda trial: trial.accuracy.dice)
            if trial.preview
        }
        sections = (training_section(data.description, losses, table), masks_section(previews))
        folder.write_table("held_out.csv", table)
        if cohort:
            write_status(folder, data.statuses)
        write_config(folder, config)
        failures = tuple(str(status) for status in data.statuses if status.status == "failed")
        left_out = [f"{len(failures)} patients could not be used; status.csv says why."] if failures else []
        folder.write_text("report.html", render_page("Segmenter", sections, left_out if cohort else [SIMULATED_NOTICE]))
    return TrainedSegmenter(folder.path, table, sections, failures)


def _run_key(data_key: str, config: Config) -> str:
    """Everything that decides a step. The number of steps is left out, so that a run can be extended."""
    settings = config.segmentation.training
    start = segmenter_digest(SegmentationSettings()) if settings.start == "bundled" else "random"
    return fingerprint(data_key, start, config.seed, settings.batch_size, settings.learning_rate)
