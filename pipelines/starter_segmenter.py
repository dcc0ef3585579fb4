"""Rebuild the bundled segmenter from simulated studies, then test it on the real ones.

    python pipelines/starter_segmenter.py --data DIR --out DIR [--quick]

To ship the result, copy OUT/training/segmenter/* to vbiopsy/assets/segmenter/ and bring the card there up to date.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from vbiopsy.apps.segmenter.train import train_segmenter
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import mask_voxels, read_mask
from vbiopsy.mri.preview import preview
from vbiopsy.mri.read import read_study
from vbiopsy.mri.segment.accuracy import measure_accuracy
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings, SegmenterTraining
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Notice, Section, Table, render_page
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder

FULL = SegmenterTraining(steps=5000, start="random", learning_rate=0.003, simulated_held_out=50)
QUICK = SegmenterTraining(steps=120, start="random", learning_rate=0.003, simulated_held_out=2)
REAL = {
    "NACT UCSF-BR-06": ("breast-dce-nact-pilot/nifti/UCSF-BR-06", "ftv_mask", "threshold mask"),
    "Duke 153": ("breast-dce-duke-153/nifti", "tumour_box", "radiologist's box"),
}


def real_section(data: Path, segmenter_folder: Path) -> Section:
    settings = SegmentationSettings(segmenter=str(segmenter_folder))
    segmenter, rows, previews, notices = load_segmenter(settings), [], {}, []
    for name, (place, reference_file, reference_kind) in REAL.items():
        phases = (data / place / "pre.nii.gz", *sorted((data / place).glob("post*.nii.gz")))
        try:
            study = read_study(StudySource(phases=phases), MriSettings())
            found = segment_study(study, segmenter, settings)
        except InputError as error:
            notices.append(Notice(f"{name}: {error}"))
            continue
        mask = mask_voxels(found.mask, study)
        reference = mask_voxels(read_mask(data / place / f"{reference_file}.nii.gz", study), study)
        outlined = "box" not in reference_kind
        rows.append(
            {
                "study": name,
                "reference": reference_kind,
                "volume (mm³)": mask.sum() * study.grid.voxel_mm3,
                "share inside the reference": (mask & reference).sum() / mask.sum(),
                "Dice": measure_accuracy(mask, reference, study.grid.spacing).dice if outlined else np.nan,
                "other lesions": len(found.other_lesions),
            }
        )
        previews[name] = preview(study, found.mask, found.doubts)
    table = Table(pd.DataFrame(rows), "With no box or side. Duke's own table gives 3,869 mm³.")
    return Section("Real studies", [*notices, *([table, *masks_section(previews).blocks] if rows else [])])


def main(
    data: Annotated[Path, typer.Option(help="Folder with the public data sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that it runs.")] = False,
) -> None:
    config = Config(segmentation=SegmentationSettings(training=QUICK if quick else FULL))
    with ResultsFolder(out, command="starter_segmenter") as folder:
        trained = train_segmenter(out=out / "training", config=config)
        notices = ["This segmenter has learnt from simulated studies alone. Two real studies are no validation."]
        notices += ["This was a quick run, far too short to give a usable segmenter."] if quick else []
        sections = [real_section(data, trained.segmenter), *trained.sections]
        folder.write_text("report.html", render_page("Starter segmenter", sections, notices))
    print(trained.headline, f"Open {out / 'report.html'}", sep="\n")


if __name__ == "__main__":
    typer.run(main)
