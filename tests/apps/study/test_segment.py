import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml

import vbiopsy
from tests.support.cli import vbiopsy as command
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.simulate.cohort import simulate_patient


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root, patient = tmp_path_factory.mktemp("cohort"), simulate_patient(np.random.default_rng(3))
    for name, voxels in zip(("pre", "post"), patient.study.voxels, strict=False):
        write_nifti(voxels, patient.study.grid, root / f"{name}.nii")
    write_mask(patient.mask, patient.study, root / "mask.nii")
    (root / "cohort.csv").write_text(
        "patient,pre,post1,mask\ngiven,pre.nii,post.nii,mask.nii\nfound,pre.nii,post.nii,\n"
    )
    return root / "cohort.csv"


def test_a_given_mask_wins_and_radiomics_reuses_the_found_one(cohort, tmp_path):
    masks = vbiopsy.segment(cohort, out=tmp_path, workers=1).masks
    truth, given, found = (nib.load(path).get_fdata() for path in (cohort.with_name("mask.nii"), *masks.values()))
    np.testing.assert_array_equal(given, truth)
    assert 2 * (found * truth).sum() / (found.sum() + truth.sum()) > 0.7

    segmented_at = masks["found"].stat().st_mtime_ns
    table = vbiopsy.extract_radiomics(cohort, out=tmp_path, workers=1).radiomics
    assert masks["found"].stat().st_mtime_ns == segmented_at
    assert table.shape == (2, 13_448 + 11)
    assert table.loc["given", "tumor_original_shape_VoxelVolume"] == pytest.approx(
        truth.sum() * 1.2 * 1.2 * 1.5, rel=0.05
    )
    assert (
        table.loc["given", "sub_tumor_original_firstorder_Mean"]
        > table.loc["given", "sub_rim_original_firstorder_Mean"]
    )


def test_a_cohort_in_which_everyone_fails_still_gets_its_status_and_report(tmp_path):
    (tmp_path / "cohort.csv").write_text("patient,dce,mask\n014,nowhere.nii,mask.nii\n")
    ran = command("radiomics", tmp_path / "cohort.csv", "--out", tmp_path / "out")
    assert ran.status == 1
    assert "patient 014:" in ran.output
    assert pd.read_csv(tmp_path / "out/status.csv")["status"].tolist() == ["failed"]
    assert "nowhere.nii" in (tmp_path / "out/report.html").read_text()


def test_config_yaml_follows_a_repeat_with_other_options_and_gives_them_back(cohort, tmp_path):
    def recorded(table, out, **options):
        return yaml.safe_load(
            (vbiopsy.segment(table, out=tmp_path / out, **options).folder / "config.yaml").read_text()
        )

    renamed = shutil.copy(cohort, cohort.with_name("renamed.csv"))
    all_off = {"accept_doubtful": False, "export_phases": False, "export_dicom_seg": False}
    assert recorded(cohort, "out", segmenter="ftv", workers=1)["options"] == {"cohort": "cohort.csv"} | all_off
    repeat = recorded(renamed, "out", segmenter="ftv", workers=1)
    assert repeat["options"] == {"cohort": "renamed.csv"} | all_off
    assert recorded(renamed, "again", config=tmp_path / "out/config.yaml") == repeat
    assert (tmp_path / "again/status.csv").read_text() == (tmp_path / "out/status.csv").read_text()
    assert "found,failed" in (tmp_path / "again/status.csv").read_text()  # ftv needs a box
