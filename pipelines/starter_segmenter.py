"""Rebuild the bundled segmenter from simulated studies, then test it on the real ones.

    python pipelines/starter_segmenter.py --data DIR --out DIR [--quick] [--segmenter FOLDER]

To ship the result, copy OUT/training/segmenter/* to vbiopsy/assets/segmenter/ and bring the card there up to date.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from segmenter.real_studies import COPIES, REAL, Case, filled_in, painted_out, real_case

from vbiopsy.apps.segmenter.data import HeldOut
from vbiopsy.apps.segmenter.train import train_segmenter
from vbiopsy.apps.segmenter.trial import Trial, try_segmenter
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.resampling import resize
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings, SegmenterTraining
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Section, Table, render_page
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder

FULL = SegmenterTraining(
    steps=50000, start="random", learning_rate=0.003, second_look_studies=1400, simulated_held_out=50
)
QUICK = SegmenterTraining(steps=200, start="random", learning_rate=0.003, second_look_studies=2, simulated_held_out=2)
NOTICE = "This segmenter has learnt from simulated studies alone. Three real studies are no validation."


def trial_of(segmenter: NetworkSegmenter, name: str, case: Case) -> Trial:
    reference = case.study.grid.image(case.reference.astype(np.uint8))
    return try_segmenter(segmenter, HeldOut(name, "real", lambda: (case.study, reference)))


def trials_section(title: str, trials: list[Trial], caption: str, more: dict[str, list[float]]) -> Section:
    table = pd.DataFrame(
        {
            "study": trial.patient,
            "volume (mm³)": trial.preview.volume_mm3 if trial.preview else 0,
            "share inside the reference": trial.accuracy.on_tumor_share,
            "Dice": np.nan if trial.patient.startswith("Duke") else trial.accuracy.dice,
            "withheld because": trial.message or "not withheld",
        }
        for trial in trials
    )
    previews = {trial.patient: trial.preview for trial in trials if trial.preview}
    pictures = masks_section(previews).blocks if previews else []
    return Section(title, [Table(table.assign(**more), caption, shown=len(table)), *pictures])


def real_section(data: Path, segmenter: NetworkSegmenter, quick: bool) -> Section:
    trials = []
    for name in REAL:
        case = real_case(data, name)
        trials.append(trial_of(segmenter, name, case))
        for kind, alter in {} if quick else (COPIES | {"tumor painted out": painted_out}).items():
            trials.append(trial_of(segmenter, f"{name}, {kind}", alter(case)))
    caption = (
        "With no box or side. The NACT references are threshold masks. Duke's is the radiologist's box, "
        "and Duke's own table gives 3,869 mm³."
    )
    return trials_section("Real studies", trials, caption, {})


def anatomy_section(data: Path, segmenter: NetworkSegmenter) -> Section:
    trials, held = [], []
    for mask in sorted((data / "breast-mri-anatomy").glob("*/mask.nii.gz")):
        case = filled_in(mask.parent)
        phases = Phases.of(case.study, segmenter.manifest.voxel_mm)
        breast = segmenter.find_anatomy(phases.overview).breast(phases.shape)
        held.append((resize(breast, case.reference.shape) > 0.5)[case.reference].mean())
        trials.append(trial_of(segmenter, mask.parent.name, case))
    caption = "Real pre-contrast volumes with experts' masks from MAMA-MIA. All enhancement is simulated."
    return trials_section("Real anatomy", trials, caption, {"share of the reference in the breast region": held})


def main(
    data: Annotated[Path, typer.Option(help="Folder with the public data sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that it runs.")] = False,
    segmenter: Annotated[str | None, typer.Option(help="Test this one, such as `bundled`, and train none.")] = None,
) -> None:
    config = Config(segmentation=SegmentationSettings(training=QUICK if quick else FULL))
    notices = [NOTICE, "This was a quick run, far too short to give a usable segmenter."] if quick else [NOTICE]
    with ResultsFolder(out, command="starter_segmenter") as folder:
        simulated: tuple[Section, ...] = ()
        if segmenter is None:
            trained = train_segmenter(out=out / "training", config=config)
            print(trained.headline)
            segmenter = str(trained.segmenter)
            simulated = trained.sections
        network = load_segmenter(SegmentationSettings(segmenter=segmenter))
        assert isinstance(network, NetworkSegmenter), "only vbiopsy's own network is tested here"
        real = [real_section(data, network, quick)]
        if not quick:
            real.append(anatomy_section(data, network))
        folder.write_text("report.html", render_page("Starter segmenter", [*real, *simulated], notices))
    print(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
