from unittest import mock

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.review import GRID, OTHER_LESION, TUMOR, run_here, write_cohort, write_phantom
from vbiopsy.apps.study.imaging import job, workers
from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.mri.nifti import write_nifti


@pytest.fixture(autouse=True)
def worked_on(monkeypatch):
    """The patients whose images were read."""
    patients = []

    def recording(work, jobs, *_, **__):
        patients.extend(job.patient for job in jobs)
        return run_here(work, jobs)

    monkeypatch.setattr(workers, "run_each", recording)
    return patients


@pytest.fixture
def root(tmp_path):
    write_phantom(tmp_path)
    write_cohort(tmp_path, {"001": "sound", "007": "quiet", "found": None})
    return tmp_path


def radiomics(root, *options):
    settings = "--config", root / "quick.yaml", "--segmenter", "ftv"
    return command("radiomics", root / "cohort.csv", "--out", root / "out", *settings, *options)


def table(root, name):
    return pd.read_csv(root / "out" / name, dtype=str, keep_default_na=False).set_index("patient")


def statuses(root):
    return table(root, "status.csv")["status"].to_dict()


def test_a_doubtful_patient_is_withheld_until_accepted_and_no_images_are_redone(root, worked_on):
    ran = radiomics(root)
    assert ran.status == 1
    assert statuses(root) == {"001": "ok", "007": "needs-review", "found": "ok"}
    assert list(table(root, "radiomics.csv").index) == ["001", "found"]
    assert (root / "out/masks/007.nii.gz").exists()
    assert "patient 007 needs review: the mask enhances by only" in ran.output
    assert f"`vbiopsy explore {root / 'out'}`" in ran.output
    report = (root / "out/report.html").read_text()
    assert "Withheld until reviewed: 1 patient (007)" in report
    assert str(root) not in report

    worked_on.clear()
    (root / "out/review.csv").write_text("patient,decision\n007,accept\n")
    for _ in range(2):
        assert radiomics(root).status == 0
        assert list(table(root, "radiomics.csv").index) == ["001", "007", "found"]
    assert worked_on == []
    assert "Withheld" not in (root / "out/report.html").read_text()


def test_accept_doubtful_holds_for_one_command_and_never_takes_the_rejected(root, worked_on):
    radiomics(root)
    (root / "out/review.csv").write_text("patient,decision\n001,reject\n")
    worked_on.clear()
    assert radiomics(root, "--accept-doubtful").status == 0
    assert statuses(root) == {"001": "rejected", "007": "ok", "found": "ok"}
    assert list(table(root, "radiomics.csv").index) == ["007", "found"]
    assert "the mask enhances by only" in table(root, "status.csv").at["007", "message"]
    assert radiomics(root).status == 1
    assert list(table(root, "radiomics.csv").index) == ["found"]
    assert worked_on == []


def test_a_row_written_by_hand_is_about_the_mask_that_was_in_the_folder(root):
    radiomics(root)
    (root / "out/review.csv").write_text("patient,decision\n007,accept\n001,reject\n")
    write_cohort(root, {"001": "box", "007": "other-quiet"})
    radiomics(root)
    assert statuses(root)["007"] == "needs-review"
    assert statuses(root)["001"] != "rejected"
    assert "was about another mask" in table(root, "status.csv").at["007", "message"]

    write_cohort(root, {"001": "sound", "007": "quiet"})
    radiomics(root)
    assert statuses(root) == {"001": "rejected", "007": "ok"}


def test_decisions_brought_to_a_new_folder_apply_at_once_and_a_stranger_is_named(root):
    (root / "out").mkdir()
    (root / "out/review.csv").write_text("patient,decision\n007,accept\n070,reject\n")
    ran = radiomics(root)
    assert ran.status == 0
    assert "not in the cohort: 070" in ran.output
    assert table(root, "review.csv").at["007", "mask_digest"]


def test_no_table_is_left_when_everyone_is_left_out(root):
    radiomics(root)
    (root / "out/review.csv").write_text("patient,decision\n001,reject\nfound,reject\n")
    radiomics(root)
    assert not (root / "out/radiomics.csv").exists()


def test_a_chosen_mask_is_accepted_redoes_one_patient_and_is_never_lost(root, worked_on):
    radiomics(root, "--accept-doubtful")
    before = table(root, "radiomics.csv")
    desk = ReviewDesk(root / "out")
    study = desk.read_study("found")
    np.testing.assert_array_equal(desk.read_lesions("found", study) == 1, TUMOR)
    chosen = desk.choose("found", study.grid.image(OTHER_LESION.astype(np.uint8)), study)
    assert desk.mask("found", desk.review()) == chosen
    [file] = (root / "out/chosen").iterdir()
    stored = file.read_bytes()

    worked_on.clear()
    assert radiomics(root, "--accept-doubtful").status == 0
    assert worked_on == ["found"]
    after = table(root, "radiomics.csv")
    pd.testing.assert_frame_equal(after.drop("found"), before.drop("found"))
    volume = float(after.at["found", "tumor_original_shape_VoxelVolume"])
    assert volume == pytest.approx(8 * OTHER_LESION.sum(), rel=0.01)
    np.testing.assert_array_equal(nib.load(root / "out/masks/found.nii.gz").get_fdata().T, OTHER_LESION)
    assert "chosen in the explorer" in table(root, "status.csv").at["found", "message"]

    desk = ReviewDesk(root / "out")
    np.testing.assert_array_equal(desk.read_lesions("found", study) == 1, TUMOR)
    desk.forget("found")
    radiomics(root, "--accept-doubtful")
    pd.testing.assert_frame_equal(table(root, "radiomics.csv"), before)
    assert file.read_bytes() == stored


def test_a_lost_chosen_mask_fails_the_patient_and_the_mask_cell_comes_before_a_choice(root):
    radiomics(root)
    desk = ReviewDesk(root / "out")
    study = desk.read_study("found")
    other = study.grid.image(OTHER_LESION.astype(np.uint8))
    with pytest.raises(vbiopsy.InputError, match="the cohort table gives the mask"):
        desk.choose("001", other, study)
    desk.choose("found", other, study)
    next((root / "out/chosen").iterdir()).unlink()
    radiomics(root)
    assert statuses(root)["found"] == "failed"
    assert "review.csv" in table(root, "status.csv").at["found", "message"]

    write_cohort(root, {"found": "sound"})
    assert radiomics(root).status == 0


def test_the_desk_refuses_a_decision_on_a_mask_that_is_no_longer_the_patients(root):
    radiomics(root)
    desk = ReviewDesk(root / "out")
    seen = desk.mask("007", desk.review()).digest
    write_cohort(root, {"007": "other-quiet"})
    radiomics(root)
    desk = ReviewDesk(root / "out")
    with pytest.raises(vbiopsy.InputError, match="has changed since it was shown"):
        desk.decide("007", seen, accepted=True)
    desk.decide("007", desk.mask("007", desk.review()).digest, accepted=True)
    assert desk.standing("007", desk.review()).state == "accepted"
    assert radiomics(root).status == 0


def test_the_desk_follows_no_plain_path_in_a_folder_from_someone_else(root):
    radiomics(root)
    record = root / "out/.vbiopsy/masks.json"
    assert str(root) not in record.read_text()
    alias = next(word for word in record.read_text().split('"') if word.startswith("cohort.csv@"))
    record.write_text(record.read_text().replace(alias, (root / "cohort.csv").as_posix()))
    with pytest.raises(vbiopsy.InputError, match="give --cohort"):
        ReviewDesk(root / "out").read_study("001")
    assert len(ReviewDesk(root / "out", root / "cohort.csv").read_study("001").voxels) == 3


def test_the_other_lesions_of_the_segmenter_can_be_read_back(root):
    write_nifti((TUMOR | OTHER_LESION).astype(np.uint8), GRID, root / "box.nii")
    both = (TUMOR | OTHER_LESION).astype(np.float32)
    with mock.patch.object(job, "_segmenter", return_value=mock.Mock(detect=lambda *_: both)):
        vbiopsy.segment(root / "cohort.csv", out=root / "out")
    desk = ReviewDesk(root / "out")
    np.testing.assert_array_equal(desk.read_lesions("found", desk.read_study("found")), TUMOR + 2 * OTHER_LESION)


def test_a_cohort_of_unlike_protocols_is_told_so(root):
    (root / "cohort.csv").write_text(
        "patient,pre,post1,post2,post3,mask\n"
        "one,pre.nii,post1.nii,,,sound.nii\n"
        "two,pre.nii,post1.nii,post2.nii,,sound.nii\n"
        "three,pre.nii,post1.nii,post1.nii,post2.nii,sound.nii\n"
    )
    ran = radiomics(root)
    assert ran.status == 0
    ratios = table(root, "radiomics.csv")["kinetic_SignalEnhancementRatio"]
    assert ratios["one"] == ""
    assert float(ratios["two"]) == float(ratios["three"]) == pytest.approx(1.2, abs=0.01)
    assert "no phase follows post1" in table(root, "status.csv").at["one", "message"]
    for text in ran.output, (root / "out/report.html").read_text():
        assert "the late phase is post2 for 1, post3 for 1" in text
        assert "empty for 1 patient" in text


def test_the_papers_recipe_keeps_the_papers_columns(root):
    radiomics(root)
    with_kinetics = table(root, "radiomics.csv")
    with (root / "quick.yaml").open("a") as settings:
        settings.write("encoder: {recipe: paper}\n")
    radiomics(root)
    pd.testing.assert_frame_equal(table(root, "radiomics.csv"), with_kinetics.iloc[:, :-11])
