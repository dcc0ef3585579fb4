"""The native engine against pyradiomics on the full default set, in CPU seconds on one thread.

    python benchmarks/radiomics_engines.py [--pictologics /path/to/python3.12]

Each pyradiomics pass is timed between native ones, so a machine whose speed drifts gives the same ratios.
"""

import argparse
import logging
import os
import statistics
import subprocess
import time
from pathlib import Path

os.environ |= dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)

import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from radiomics_study import LARGE_MM, SMALL_MM, maps_and_regions

from vbiopsy.radiomics import RadiomicsSettings, extract_study

SETTINGS = RadiomicsSettings()
PRE_CROP = {"preCrop": True, "additionalInfo": False}


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def pyradiomics_pass(map_name, image, regions, setting, with_shape):
    """One map in every region, under the names of radiomics.csv."""
    extractor = RadiomicsFeatureExtractor(SETTINGS.parameters, **setting)
    extractor.enableFeatureClassByName("shape", with_shape)
    return {
        f"{region}_{name}" if "_shape_" in name else f"{map_name}_{region}_{name}": float(value)
        for region, mask in regions.items()
        for name, value in extractor.execute(image, mask).items()
        if not name.startswith("diagnostics")
    }


def compare(label, maps, regions, setting, target):
    native_s, library_s, expected = [], 0.0, {}
    for map_name, image in maps.items():
        seconds, row = timed(extract_study, maps, regions, SETTINGS)
        native_s.append(seconds)
        seconds, values = timed(pyradiomics_pass, map_name, image, regions, setting, not expected)
        library_s += seconds
        expected |= values
    assert row.keys() == expected.keys()
    worst = max(abs(row[name] - value) / (abs(value) + 1e-9) for name, value in expected.items())
    native = statistics.median(native_s)
    print(
        f"{label}: native {native:.3f} s, pyradiomics {library_s:.1f} s, {library_s / native:.0f} times "
        f"(target {target}); {len(row):,} values, largest relative difference {worst:.0e}",
        flush=True,
    )
    return native


def study(diameter_mm):
    return [
        {name: sitk.GetImageFromArray(voxels) for name, voxels in part.items()}
        for part in maps_and_regions(diameter_mm)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pictologics", type=Path, help="the Python of an environment that has pictologics")
    pictologics = parser.parse_args().pictologics
    logging.getLogger("radiomics").setLevel(logging.ERROR)

    small = study(SMALL_MM)
    extract_study(*small, SETTINGS)  # loads or compiles the kernels
    small_s = compare("25 mm tumor, preCrop", *small, PRE_CROP, target=30)
    compare("25 mm tumor, plain call", *small, {}, target=100)
    large_s = compare("10 times the volume, preCrop", *study(LARGE_MM), PRE_CROP, target=30)
    print(f"10 times the volume takes {large_s / small_s:.1f} times as long (target: at most 10)", flush=True)
    if pictologics:
        subprocess.run([pictologics, Path(__file__).with_name("radiomics_pictologics.py")], check=True)


if __name__ == "__main__":
    main()
