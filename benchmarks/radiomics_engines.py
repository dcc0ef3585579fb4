"""The native engine against pyradiomics and pictologics on the full default set, in CPU seconds on one thread.

    python benchmarks/radiomics_engines.py [--pictologics /path/to/python3.12] [--pyradiomics preCrop|plain|no]

Each pass of another library is timed between native ones, so a machine whose speed drifts gives the same ratios.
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
CALLS = {"preCrop": {"preCrop": True, "additionalInfo": False}, "plain": {}}
TUMORS_MM = {"25 mm tumor": SMALL_MM, "10 times the volume": LARGE_MM}
PICTOLOGICS_ROUNDS = 9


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


def against_pyradiomics(label, maps, regions, setting):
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
        f"(target 100); {len(row):,} values, largest relative difference {worst:.0e}",
        flush=True,
    )


def against_pictologics(label, maps, regions, diameter_mm, python):
    native_s, library_s = [], []
    command = [python, Path(__file__).with_name("radiomics_pictologics.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as library:
        for _ in range(PICTOLOGICS_ROUNDS):
            print(diameter_mm, file=library.stdin, flush=True)
            library_s.append(float(library.stdout.readline()))
            native_s.append(timed(extract_study, maps, regions, SETTINGS)[0])
    ratios = [theirs / ours for theirs, ours in zip(library_s, native_s, strict=True)]
    print(
        f"{label}: native {statistics.median(native_s):.3f} s, pictologics {statistics.median(library_s):.3f} s, "
        f"{statistics.median(ratios):.2f} times (target 2; rounds from {min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def study(diameter_mm):
    return [
        {name: sitk.GetImageFromArray(voxels) for name, voxels in part.items()}
        for part in maps_and_regions(diameter_mm)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pictologics", type=Path, help="the Python of an environment that has pictologics")
    parser.add_argument("--pyradiomics", choices=[*CALLS, "no"], default="preCrop", help="how it is called")
    arguments = parser.parse_args()
    logging.getLogger("radiomics").setLevel(logging.ERROR)

    for label, diameter_mm in TUMORS_MM.items():
        maps, regions = study(diameter_mm)
        extract_study(maps, regions, SETTINGS)  # loads or compiles the kernels
        if arguments.pictologics:
            against_pictologics(label, maps, regions, diameter_mm, arguments.pictologics)
        if arguments.pyradiomics != "no":
            against_pyradiomics(f"{label}, {arguments.pyradiomics}", maps, regions, CALLS[arguments.pyradiomics])


if __name__ == "__main__":
    main()
