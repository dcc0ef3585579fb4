"""How often the doubts outside the segmenter fire: on sound simulated studies, and after a mistake is put in.

    python benchmarks/doubts.py [--studies 200] [--seed 1]

Every other study is a hard one, and each has its true mask. It also says how background enhancement follows the truth.
"""

import argparse
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
from scipy.stats import spearmanr

from vbiopsy.mri.doubts import examine
from vbiopsy.mri.mask_doubts import mask_doubts
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.parenchyma import background_enhancement_percent
from vbiopsy.mri.phase_doubts import phase_doubts
from vbiopsy.simulate.mri import studies
from vbiopsy.simulate.mri.streams import held_out_study

GAINS = (0.85, 0.9, 1.15, 1.25)
FLIPS = ("head to foot", "front to back", "left to right")


def doubted(study, tumor):
    """For each case, the doubts."""
    cases = {
        "sound, as the segmenter's mask": examine(study, tumor).doubts,
        "sound, as a user's mask": examine(study, tumor, own=True).doubts,
    }
    for gain in GAINS:
        scaled = replace(study, voxels=(study.voxels[0], gain * study.voxels[1]))
        cases[f"post times {gain}"] = phase_doubts(scaled, tumor)
    for axis, name in enumerate(FLIPS):
        cases[f"mask flipped {name}"] = mask_doubts(study, np.flip(tumor, axis), own=True)
    return cases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    counts = Counter()
    backgrounds = []
    for number in range(arguments.studies):
        with mock.patch.object(studies, "paint_body", wraps=studies.paint_body) as painting:
            study, mask = held_out_study(arguments.seed, number // 2, hard=number % 2 == 1)
        build = painting.call_args.args[2]
        tumor = mask_voxels(mask, study)
        backgrounds.append((100 * build.parenchyma_early, background_enhancement_percent(study, tumor)))
        for case, doubts in doubted(study, tumor).items():
            counts[case] += bool(doubts)
            if doubts and case.startswith("sound"):
                print(f"study {number}, {case}: {'; '.join(doubts)}", flush=True)

    for case, count in counts.items():
        print(f"{case}: {count} of {arguments.studies} doubted")
    truth, found = np.array(backgrounds).T
    known = np.isfinite(found)
    correlation = spearmanr(truth[known], found[known]).statistic
    print(
        f"background enhancement: found in {known.sum()}, Spearman {correlation:.2f}, "
        f"median {np.median(found[known] / truth[known]):.2f} times the truth"
    )


if __name__ == "__main__":
    main()
