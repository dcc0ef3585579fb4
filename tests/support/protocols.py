"""Simulated DICOM studies under the series names, numbers and counts of real ones in the Imaging Data Commons.

The index gives no geometry or timing, so those are made up to suit the names.
"""

from dataclasses import dataclass, field

import numpy as np

from tests.support.dicom import slices
from tests.support.mri import blank, like, phantom

SAGITTAL = np.array([[0.0, 0, -1], [1, 0, 0], [0, -1, 0]])
CENTERS_MM = {"both": 0.0, "left": 61.0, "right": -58.0}
T2 = {"RepetitionTime": 4000, "EchoTime": 90}
SPIN_ECHO = {"RepetitionTime": 600, "EchoTime": 12, "ScanOptions": ""}
NO_FAT_SAT = {"ScanOptions": ""}
SLOW = {"RepetitionTime": 8.0, "EchoTime": 4.2}
UPTAKES = 5


@dataclass(frozen=True)
class Scan:
    number: int
    name: str
    n_files: int
    phases: tuple = (None,)
    """Of each volume, its place on the phantom's curve of uptake; None for noise."""
    breasts: tuple = ("both",)
    sagittal: bool = False
    tags: dict = field(default_factory=dict)
    dce: bool = False


def dce(number, name, n_files, *phases, **rest):
    return Scan(number, name, n_files, phases, dce=True, **rest)


def one_breast(number, name, n_files, phase, breast, **rest):
    return Scan(number, name, n_files, (phase,), (breast,), sagittal=True, **rest)


def a_series_each(names, counts, first=102):
    """Left and right by turns, as Memorial's workstation saved them."""
    return [
        one_breast(first + n, name, counts[n % 2], n // 2, ("left", "right")[n % 2], dce=True)
        for n, name in enumerate(names)
    ]


PROTOCOLS = {
    "TCGA-BH-A0B1": [
        Scan(2, "Calibration Scan", 92),
        Scan(4, "Sag Vibrant Pre", 172, (0,), sagittal=True),
        dce(5, "Ax Vibrant MULTIPHASE", 450, 0, 1, 2, 3, 4),
        Scan(6, "Sag Vibrant +C", 172, (4,), sagittal=True),
    ],
    "TCGA-E2-A105": [
        Scan(3, "SAG T1 (PRE)", 39, sagittal=True, tags=SPIN_ECHO),
        dce(5, "SAG 3D (PRE-CONTRAST)", 84, 0, breasts=("left", "right"), sagittal=True),
        dce(6, "SAG 3D (POST-CONTRAST)", 252, 1, 2, 3, breasts=("left", "right"), sagittal=True),
    ],
    "TCGA-AR-A1AN": [
        Scan(2, "ax t1", 40, tags=SPIN_ECHO),
        one_breast(3, "LT SAG FSE T1", 24, None, "left", tags=SPIN_ECHO),
        one_breast(5, "RT SAG FSE T1", 24, None, "right", tags=SPIN_ECHO),
        dce(8, "VIBRANT", 432, 0, 1, 2, 3, sagittal=True),
        Scan(9, "brava  (1 Min.)", 124, tags=SLOW),
        Scan(100, "(3822/8/208)-(3822/8/100)", 108, sagittal=True),
        Scan(101, "(3822/8/424)-(3822/8/100)", 108, sagittal=True),
    ],
    "TCGA-AO-A0JI": [
        Scan(7, "Ax Vibrant post", 62, (4,)),
        one_breast(100, "Bind(18029/4/1..56)", 56, None, "left", tags=NO_FAT_SAT),
        one_breast(101, "Bind(18029/5/1..56)", 56, 0, "left", dce=True),
        one_breast(102, "Bind(18029/6/1..56)", 56, 1, "left", dce=True),
        one_breast(103, "Bind(18029/6/57..112)", 56, 2, "left", dce=True),
        one_breast(104, "Bind(18029/6/113..168)", 56, 3, "left", dce=True),
        one_breast(105, "(18029/102/46)-(18029/101/46)", 56, None, "left"),
        Scan(106, "PJN", 13),
        Scan(107, "PJN", 13),
    ],
    "TCGA-AO-A03V": [
        Scan(8, "T1 Axial post fat sat", 66, (4,)),
        one_breast(100, "T1 Sagittal not fat sat", 48, None, "left", tags=NO_FAT_SAT),
        one_breast(101, "T1 Sagittal not fat sat", 40, None, "right", tags=NO_FAT_SAT),
        *a_series_each(["T1 Sagittal pre fat sat"] * 2 + ["T1 Sagittal post fat sat"] * 6, (48, 40)),
        one_breast(110, "(4198/104/22)-(4198/102/22)", 48, None, "left"),
        one_breast(111, "(4198/105/27)-(4198/103/27)", 40, None, "right"),
    ],
    "TCGA-AO-A0JM": [
        one_breast(100, "", 45, None, "left"),
        one_breast(101, "", 51, None, "right"),
        *a_series_each([""] * 8, (45, 51)),
        one_breast(110, "(425/104/10)-(425/102/10)", 45, None, "left"),
        one_breast(111, "(425/105/29)-(425/103/29)", 51, None, "right"),
    ],
    "TCGA-EW-A1IY": [
        Scan(4, "T1 se ax bilat", 36, tags=SPIN_ECHO),
        Scan(6, "Ir fse ax bilat", 36, tags=T2),
        Scan(12, "fl3d_sag_interVIEWS affected side", 144, (0,), sagittal=True),
        dce(13, "AX_dynVIEWS pre", 192, 0),
        dce(14, "AX_dynVIEWS 1min gad", 192, 1),
        dce(15, "AX_dynVIEWS 2min gad", 192, 2),
        Scan(16, "fl3d_sag_interVIEWS gad", 144, (2,), sagittal=True),
        dce(17, "AX_dynVIEWS 6min gad", 192, 3),
        Scan(18, "fl3d_sag_interVIEWS gad", 144, (4,), sagittal=True),
        Scan(100, "SUB_S14-S13_1", 192),
    ],
    "TCGA-EW-A1OY": [
        *(dce(5 + phase, "T1 Flash 3D Axial Dyn 5X", 80, phase) for phase in range(5)),
        Scan(10, "SUB_S7-S5_1", 80),
    ],
    "TCGA-EW-A1PC": [
        *(dce(5 + phase, "fl3d_dynamic_1-pre_5-post", 88, phase) for phase in range(6)),
        Scan(11, "fl3d_dynamic_1-pre_5-post_SUB", 88),
        Scan(14, "fl3d_dynamic_1-pre_5-post_SUB", 88),
    ],
    "TCGA-OL-A5RV": [
        Scan(401, "VISTA", 250, tags=T2),
        dce(501, "dyn_eTHRIVE", 1500, 0, 1, 2, 3, 4, 5),
        Scan(502, "ssub", 1250, (None,) * 5),
    ],
    "TCGA-OL-A5D7": [
        dce(501, "HR DYN_THRIVE HR SENSE", 400, 0, 1),
        Scan(502, "sHR DYN_THRIVE HR SENSE", 187),
        dce(601, "DYN_THRIVE HR SENSE", 800, 2, 3, 4, 5),
        Scan(602, "sDYN_THRIVE HR SENSE", 561, (None,) * 3),
    ],
    "TCGA-OL-A5D8": [
        Scan(4, "SAG FSE T1 W/O FATSAT", 80, sagittal=True, tags=SPIN_ECHO),
        dce(7, "PRE SAG FS", 200, 0, sagittal=True),
        dce(8, "POST SAG FS", 1000, 1, 2, 3, 4, 5, sagittal=True),
        Scan(9, "OPT AX Bilat T1 FATSAT POST", 176, (4,)),
    ],
}


def volume(scan, phase, breast, n_slices=None):
    """With no `n_slices`, as many as the real series has."""
    thickness_mm = 48 / n_slices if n_slices else 1.0
    n_slices = n_slices or scan.n_files // len(scan.phases) // len(scan.breasts)
    grid = blank((12, 12, n_slices), (4.0, 4.0, thickness_mm), SAGITTAL if scan.sagittal else None)
    shift_mm = np.array([CENTERS_MM[breast], 0, 0])
    grid.SetOrigin((grid.GetOrigin() + shift_mm).tolist())
    if phase is None:
        return like(grid, np.random.default_rng(scan.number).integers(0, 900, (n_slices, 12, 12)).astype(np.int16))
    return phantom(grid, UPTAKES, shift_mm)[0][min(phase, UPTAKES - 1)]


def datasets_of(scan, n_slices=None):
    datasets = []
    for index, phase in enumerate(scan.phases):
        minute = 2 * (index if phase is None else phase)
        for breast in scan.breasts:
            tags = {"SeriesDescription": scan.name, "AcquisitionTime": f"10{minute:02}00", **scan.tags}
            datasets += slices(volume(scan, phase, breast, n_slices), scan.number, "", len(datasets) + 1, **tags)
    return datasets
