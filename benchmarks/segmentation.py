"""Time the bundled segmenter on a full-size simulated study, and count the tumors that it takes in hard ones.

python benchmarks/segmentation.py [--studies 12] [--seed 1] [--any-view]
"""

import argparse
import time

import numpy as np
from scipy import ndimage

from vbiopsy.apps.segmenter.data import simulated_held_out
from vbiopsy.apps.segmenter.report import accuracy_summary, withholding_summary
from vbiopsy.apps.segmenter.trial import trial_table, try_segmenter
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.segment.resampling import resize
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri import simulate_varied_study

SHAPE, EXTENT_MM = (160, 448, 448), np.array([176.0, 340.0, 340.0])


def full_size_study() -> Study:
    """Both breasts and the chest, stretched over the matrix and field of view of a typical axial scan."""
    small, _ = simulate_varied_study(np.random.default_rng(0), voxel_mm=2.0, hard=True)
    grid = Grid(SHAPE, np.zeros(3), np.fliplr(np.diag(EXTENT_MM / SHAPE)))
    return Study(tuple(resize(phase, SHAPE).astype(np.uint16) for phase in small.voxels), grid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--any-view", action="store_true", help="take studies of every kind, not only hard ones")
    arguments = parser.parse_args()
    settings, study = SegmentationSettings(), full_size_study()
    segmenter = load_segmenter(settings)

    start = time.perf_counter()
    ndimage.gaussian_filter(study.voxels[0], 2, output=np.float32)
    blur_s, start, cpu_start = time.perf_counter() - start, time.perf_counter(), time.process_time()
    segment_study(study, segmenter, settings)
    wall_s, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"448 × 448 × 160 voxels: {wall_s:.1f} s ({cpu_s:.1f} s of CPU), {wall_s / blur_s:.1f} × a blur of one phase")

    if arguments.studies:
        hard = not arguments.any_view
        cases = (simulated_held_out(arguments.seed, index, hard=hard) for index in range(arguments.studies))
        trials = trial_table([try_segmenter(segmenter, case) for case in cases])
        print(accuracy_summary(trials).to_string(index=False))
        print(withholding_summary(trials).to_string(index=False))


if __name__ == "__main__":
    main()
