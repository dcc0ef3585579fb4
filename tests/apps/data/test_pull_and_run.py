"""Two commands take simulated patients from an unreliable stand-in bucket to a report."""

import numpy as np
import pandas as pd

from tests.support.cli import vbiopsy as command
from tests.support.cohorts import QUICK_SETTINGS
from tests.support.commons import Commons, dicom_slide
from tests.support.dicom import slices
from tests.support.packs import tiny_pack
from vbiopsy.simulate.cohort import simulate_patient

N_PATIENTS = 22
PROTOCOLS = {
    "BH": [(4, "Ax Vibrant MULTIPHASE")] * 2,
    "E2": [(5, "SAG 3D (PRE-CONTRAST)"), (6, "SAG 3D (POST-CONTRAST)")],
}
# The tiny pack's weights are random, so its score of tumor is told to pass any tissue.
SETTINGS = QUICK_SETTINGS + "histology: {roi_score: tumor, roi_threshold: 0.001}\n"


def add_patient(commons, name, rng):
    patient = simulate_patient(rng, tiny=True)
    series = {}
    for phase, (number, description) in enumerate(PROTOCOLS[name[5:7]]):
        tags = {"SeriesDescription": description, "TriggerTime": 90_000 * phase}
        series[number] = series.get(number, []) + slices(patient.study.phase(phase), number, **tags)
    keys = [key for datasets in series.values() for key in commons.add("tcga_brca", name, datasets)]
    color = np.array([170, 80, 160]) + 15 * np.append(patient.traits, 0)
    pixels = np.clip(color + rng.normal(0, 20, (32, 32, 3)), 0, 255).astype(np.uint8).repeat(8, 0).repeat(8, 1)
    return keys + commons.add("tcga_brca", name, dicom_slide(pixels), date="2005-01-01")


def test_a_pulled_cohort_runs_to_a_report_with_no_edit(tmp_path):
    commons = Commons()
    names = sorted(f"TCGA-{('BH', 'E2')[number % 2]}-S{number:03}" for number in range(N_PATIENTS))
    keys = {name: add_patient(commons, name, np.random.default_rng(number)) for number, name in enumerate(names)}
    for number, key in enumerate(list(commons.objects)[::7]):
        commons.faults[key] = ["busy", "cut"][number % 2 :]
    del commons.objects[keys[names[0]][3]]
    pack = tmp_path / "pack"
    tiny_pack(pack, demonstration=True)
    (tmp_path / "quick.yaml").write_text(SETTINGS)

    with commons.serving(tmp_path):
        pulled = command("data", "pull", "tcga-brca", "--out", tmp_path / "tcga", "--pack", pack)
    results = tmp_path / "results"
    # These views are so small that they hold no air, without which the phases' gain is often doubted.
    options = "--pack", pack, "--config", tmp_path / "quick.yaml", "--accept-doubtful"
    ran = command("run", tmp_path / "tcga/cohort.csv", "--out", results, *options)

    assert pulled.status == 1
    assert f"patient {names[0]}: the bucket has" in pulled.output
    assert list(pd.read_csv(tmp_path / "tcga/cohort.csv")["patient"]) == names[1:]
    assert (results / "report.html").is_file(), ran.output
    assert pd.read_csv(results / "folds.csv")["patient"].nunique() >= 20, ran.output
    assert len(list((results / "annotations").glob("*/*.geojson"))) >= 20
