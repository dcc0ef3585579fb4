"""pictologics on the same work as radiomics_engines.py, which runs this file under that library's own Python.

It follows IBSI's definitions and has further features in each class, so only its time is comparable.
For each tumor diameter in mm on the standard input, it prints the CPU seconds of one extraction.
"""

import itertools
import os
import sys
import time
from functools import lru_cache

os.environ["PICTOLOGICS_DISABLE_WARMUP"] = "1"  # the first pass below compiles only the kernels that it needs

import numpy as np
import pictologics
from pictologics.features.intensity import calculate_intensity_features
from pictologics.features.morphology import calculate_morphology_features
from pictologics.features.texture import calculate_all_texture_features
from pictologics.filters import wavelet_transform
from pictologics.preprocessing import apply_mask, discretise_image
from radiomics_study import maps_and_regions
from scipy import ndimage

BINS = 64
BANDS = ["".join(letters) for letters in itertools.product("LH", repeat=3)]
FAMILIES = ("glcm", "glrlm", "glszm", "ngtdm", "ngldm")


def extract(maps, regions):
    """Like the native engine, it crops once and shares each band between the regions."""
    box = tuple(slice(side.start - 3, side.stop + 3) for side in ndimage.find_objects(regions["dilated"])[0])
    masks = [np.ascontiguousarray(mask[box]) for mask in regions.values()]
    found = [calculate_morphology_features(pictologics.Image(mask, (1.0,) * 3, (0.0,) * 3)) for mask in masks]
    for volume in maps.values():
        crop = np.ascontiguousarray(volume[box])
        for image in [crop, *(wavelet_transform(crop, "coif1", decomposition=band) for band in BANDS)]:
            for mask in masks:
                found.append(calculate_intensity_features(apply_mask(image, mask)))
                levels = discretise_image(image, "FBN", mask, n_bins=BINS)
                found.append(calculate_all_texture_features(levels, mask, BINS, families=FAMILIES))
    return found


@lru_cache(maxsize=1)
def warmed_up(diameter_mm):
    study = maps_and_regions(diameter_mm)
    extract(*study)
    return study


def main():
    pictologics.set_num_threads(1)
    for line in sys.stdin:
        study = warmed_up(float(line))
        start = time.process_time()
        extract(*study)
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main()
