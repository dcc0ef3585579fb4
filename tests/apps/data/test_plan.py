"""Plans from the real index, which installs with the extra and needs no network."""

import re
import sys

import idc_index_data
import pandas as pd
import pytest

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.protocols import PROTOCOLS
from vbiopsy.apps.data.catalog import COHORTS
from vbiopsy.apps.data.index import read_index
from vbiopsy.apps.data.plan import plan_cohort

NOT_DCE = re.compile(
    r"loc|scout|survey|calib|t2|stir|vista|dwi|diff|adc|sub|mip|pjn|cad~|\)[-+]\(|: SER|: PE\d|no[nt] fat|SAG T1|brava",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def plans():
    index = read_index([cohort.collection for cohort in COHORTS.values()])
    return {name: plan_cohort(cohort, index) for name, cohort in COHORTS.items()}


@pytest.fixture(scope="module")
def rows():
    columns = ["PatientID", "SeriesInstanceUID", "StudyDate", "StudyDescription", "series_size_MB"]
    wanted = [("collection_id", "in", [cohort.collection for cohort in COHORTS.values()]), ("Modality", "=", "MR")]
    return pd.read_parquet(idc_index_data.IDC_INDEX_PARQUET_FILEPATH, columns=columns, filters=wanted)


@pytest.mark.parametrize(("name", "least"), [("tcga-brca", 125), ("ispy1", 170), ("ispy2", 700), ("nact-pilot", 64)])
def test_the_dce_of_each_first_visit_is_planned_and_nothing_else(plans, rows, name, least):
    plan = plans[name]
    mri = [series for patient in plan.patients for series in patient.mri]
    assert len(plan.patients) >= least
    assert not [series.description for series in mri if NOT_DCE.search(series.description.replace("VOLSER", ""))]
    first_dates = rows.dropna(subset="StudyDate").groupby("PatientID")["StudyDate"].min()
    assert all(series.study_date == first_dates[series.patient] for series in mri)
    assert {series.licence for series in plan.series} == {plan.cohort.licence}


def test_slides_are_diagnostic_and_masks_are_never_of_breast_tissue(plans):
    assert {patient.slide.description for patient in plans["tcga-brca"].patients} == {"FFPE HE TP DX1"}
    for name in "ispy1", "ispy2", "nact-pilot":
        for patient in plans[name].patients:
            assert re.search("PE Segmentation|Analysis Mask", patient.mask.description)
            assert {series.study_uid for series in patient.mri} == {patient.mask.study_uid}
    assert all(series.study_description.endswith("T0") for series in plans["ispy2"].series)


def test_the_series_are_those_of_each_protocol(plans):
    planned = {patient.patient: patient.mri for patient in plans["tcga-brca"].patients}
    for patient, scans in PROTOCOLS.items():
        expected = [(scan.number, scan.name, scan.n_files) for scan in scans if scan.dce]
        assert [(series.number, series.description, series.n_files) for series in planned[patient]] == expected


@pytest.mark.parametrize(
    ("patient", "numbers"),
    [
        ("ISPY1_1069", [6]),  # after a trial run of the same name
        ("ISPY1_1074", [3, 4, 5]),  # without `post needle`
        ("ISPY1_1089", [1201]),
        ("ISPY1_1129", [4, 8, 12]),  # the left breast, of both
        ("ISPY1_1169", [17, 18, 19]),  # the second of two runs
    ],
)
def test_a_trials_series_are_those_that_its_mask_was_made_from(plans, patient, numbers):
    [planned] = [each for each in plans["ispy1"].patients if each.patient == patient]
    assert [series.number for series in planned.mri] == numbers


def test_a_few_patients_come_from_several_hospitals_and_more_add_to_them(plans):
    few, more = ({each.patient for each in plans["tcga-brca"].first(count).patients} for count in (20, 40))
    assert len(few) == 20
    assert few < more
    assert len({patient[:7] for patient in few}) > 3


def test_a_dry_run_states_size_licence_and_citation(tmp_path, rows):
    ran = command("data", "pull", "tcga-brca", "--out", tmp_path, "--dry-run")
    plan = pd.read_csv(tmp_path / "plan.csv")
    mri_gb = rows.loc[rows["SeriesInstanceUID"].isin(plan["series_uid"]), "series_size_MB"].sum() / 1000
    assert ran.status == 0, ran.output
    assert list(plan) == ["patient", "modality", "series_uid", "description", "size_mb"]
    assert f"{mri_gb:.1f} GB of MRI" in ran.output
    assert "CC BY 3.0" in ran.output
    assert "10.7937/K9/TCIA.2016.AB2NAZRP" in ran.output
    assert not (tmp_path / "cohort.csv").exists()
    assert vbiopsy.load_results(tmp_path).command == "data pull"


def test_the_list_needs_no_extra_and_a_pull_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "idc_index_data", None)
    assert [(each.name, each.n_patients) for each in vbiopsy.list_cohorts()] == [(name, None) for name in COHORTS]
    assert "pip install '.[data]'" in command("data", "list").output
    assert "pip install '.[data]'" in command("data", "pull", "ispy1", "--out", tmp_path, "--dry-run").output
    assert "give one of tcga-brca, ispy1" in command("data", "pull", "duke", "--out", tmp_path).output
