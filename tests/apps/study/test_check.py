import os
import subprocess
import sys

import pandas as pd
import pytest
import SimpleITK as sitk

import vbiopsy as api
from tests.support.classifiers import colored_tiles
from tests.support.cli import vbiopsy
from tests.support.dicom import SECRETS, export, slices
from tests.support.mri import phantom, save, save_phases
from vbiopsy.histology.tiles import write_tile

TABLE = """patient,pre,post1,dce,mask,histology
good,a/pre.nii.gz,a/post1.nii.gz,,a/mask.nii.gz,
[b]many,b/pre.nii.gz,b/post1.nii.gz,,b/far.nii.gz,b/gone.svs
twice,c/pre.nii.gz,c/pre.nii.gz,,,
gap,c/pre.nii.gz,,,,
dicom,,,d,,
same,,,d,,
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    images, tumor = phantom(phases=2)
    for name in "abc":
        save_phases(images, folder / name)
    save(tumor, folder / "a" / "mask.nii.gz")
    far = sitk.Image(tumor)
    far.SetOrigin((200, 0, 0))
    save(far, folder / "b" / "far.nii.gz")
    os.truncate(folder / "b" / "post1.nii.gz", 2000)
    export(folder / "d", *(slices(image, TriggerTime=time) for time, image in enumerate(images)))
    (folder / "cohort.csv").write_text(TABLE)
    return folder / "cohort.csv"


def test_every_problem_of_every_patient_is_in_one_table(cohort, tmp_path):
    ran = vbiopsy("check", cohort, "--out", tmp_path, "--workers", 1)
    table = pd.read_csv(tmp_path / "check.csv")
    expected = [
        ("[b]many", "problem", "cut short"),
        ("[b]many", "problem", "lies outside the image"),
        ("[b]many", "problem", "gone.svs does not exist"),
        ("twice", "problem", "the same file"),
        ("gap", "problem", "`post1` is empty"),
        ("dicom", "warning", "also given for same"),
    ]
    for row, (patient, level, words) in zip(table[table.level != "note"].itertuples(), expected, strict=True):
        assert (row.patient, row.level) == (patient, level)
        assert words in row.message
        assert any(line.startswith(patient) and words in line for line in ran.output.splitlines())
    assert "series 5 by TriggerTime" in table.set_index("patient").message["same"]
    assert (ran.status, ran.output.splitlines()[-1]) == (
        1,
        "3 of 6 patients pass on their headers. Of those, 0 have histology and 2 would be segmented.",
    )
    assert not any(secret in table.to_csv() + ran.output for secret in SECRETS)


def test_a_sound_cohort_has_no_failures(cohort):
    (sound := cohort.with_name("sound.csv")).write_text("\n".join(TABLE.splitlines()[:2]))
    result = api.check(sound)
    assert result.failures == []
    assert result.table.message.tolist() == ["2 phases of 44 × 40 × 14 voxels of 1.3 × 1.3 × 2.5 mm"]


def test_checking_reading_and_preparing_do_not_import_torch():
    modules = "apps.study.intake.check", "histology.check", "mri.read", "mri.perturb", "report.masks"
    code = f"import sys, {', '.join(f'vbiopsy.{name}' for name in modules)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_what_run_would_refuse_of_the_whole_table_is_found(cohort):
    write_tile(cohort.with_name("tiles") / "1.png", colored_tiles(["pink"], 64)[0], synthetic=False)
    rows = "patient,pre,post1,histology,time,event", "a,a/pre.nii.gz,a/post1.nii.gz,tiles,soon,1", "# 1,x,y,z,1,1"
    cohort.with_name("few.csv").write_text("\n".join(rows))
    result = api.check(cohort.with_name("few.csv"), workers=1)
    too_few, time = result.failures
    assert "cross-validation needs at least 20" in too_few
    assert "soon" in time
    assert "row 3 (# 1)" in result.table.query("level == 'warning'").message.item()
    assert result.headline.startswith("1 of 1 patients pass")
    assert result.headline.endswith("would refuse the cohort as a whole.")


def test_a_segmenter_or_weights_that_are_not_there_are_found(cohort):
    cohort.with_name("bare.csv").write_text("patient,pre,post1\na,a/pre.nii.gz,a/post1.nii.gz")
    config = api.Config(segmentation={"segmenter": "mine"}, histology={"extractor_weights": "gone.safetensors"})
    segmenter, weights = api.check(cohort.with_name("bare.csv"), config=config, workers=1).failures
    assert "the segmenter 'mine' was not found" in segmenter
    assert "gone.safetensors do not exist" in weights
