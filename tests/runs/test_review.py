from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from tests.support.review import GRID, TUMOR
from vbiopsy import InputError
from vbiopsy.mri.mask_digest import mask_digest
from vbiopsy.runs.mask_records import MaskRecord
from vbiopsy.runs.review import Decision, editing_review, read_review
from vbiopsy.runs.standing import standing_of

PATIENTS = ["007", "Müller", "=1+1"]
SEEN = "m" + "0" * 16
OTHER = "m" + "1" * 16


def reviewed(folder, text, encoding="utf-8"):
    (folder / "review.csv").write_bytes(text.encode(encoding))
    return read_review(folder, PATIENTS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("patient,decision\n007,accept\nMüller,reject\n", "utf-8"),
        ("Patient ID;Decision\r\n7;Accept\r\n;\r\nMüller; REJECTED \r\n", "windows-1252"),
        ("My review,\n\ndecision,patient\naccept,7.0\nreject,Müller\n,=1+1\n", "utf-8-sig"),
        ("patient\tdecision\n007\taccept\nMüller\treject\n007\taccept", "utf-16"),
    ],
)
def test_the_file_is_read_as_spreadsheets_save_it(tmp_path, text, encoding):
    review = reviewed(tmp_path, text, encoding)
    assert review.decisions == {"007": Decision(accepted=True), "Müller": Decision(accepted=False)}
    assert (review.problems, review.strangers) == ({}, [])


@pytest.mark.parametrize("text", ["", "patient,decision\n", "My review\npatient;decision\n;\n"])
def test_a_file_without_rows_decides_nothing(tmp_path, text):
    assert reviewed(tmp_path, text).decisions == {}


def test_a_file_without_decisions_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column 'decision'"):
        reviewed(tmp_path, "patient,verdict\n007,accept\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [("007,maybe,", "write accept or reject"), ("007,accept,\n7,reject,", "disagree"), ("007,accept,../x", "empty")],
)
def test_an_unclear_row_withholds_its_patient_alone(tmp_path, rows, message):
    review = reviewed(tmp_path, f"patient,decision,mask_digest\n{rows}\nMüller,accept,\n")
    mask = MaskRecord(origin="own", digest=SEEN)
    standing = standing_of("007", mask, review, accept_doubtful=True)
    assert standing.state == "needs-review"
    assert message in standing.remarks[0]
    assert standing_of("Müller", mask, review).state == "accepted"


def test_a_number_that_two_patients_share_names_neither(tmp_path):
    (tmp_path / "review.csv").write_text("patient,decision\n7,accept\n")
    review = read_review(tmp_path, ["07", "007"])
    assert (review.decisions, review.strangers) == ({}, ["7"])


def test_a_row_added_by_hand_overrules_a_bound_one(tmp_path):
    review = reviewed(tmp_path, f"patient,decision,mask_digest\n007,accept,{SEEN}\n007,reject\n")
    assert review.decisions == {"007": Decision(accepted=False)}


def test_writing_keeps_the_users_columns_and_rows_and_makes_no_formula(tmp_path):
    reviewed(tmp_path, "patient;decision;Why\n7;accept;two foci, both real\ngone;reject;moved\n")
    with editing_review(tmp_path, PATIENTS) as review:
        review.decide("007", Decision(accepted=False, mask=SEEN))
        review.decide("=1+1", Decision(accepted=True, mask=OTHER, chosen=True))
    assert pd.read_csv(tmp_path / "review.csv", dtype=str).fillna("").to_numpy().tolist() == [
        ["007", "reject", SEEN, "", "two foci, both real"],
        ["gone", "reject", "", "", "moved"],
        ["'=1+1", "accept", OTHER, "yes", ""],
    ]
    assert read_review(tmp_path, PATIENTS).decisions == review.decisions


def test_decisions_made_at_the_same_time_are_all_kept(tmp_path):
    patients = [f"p{number}" for number in range(8)]

    def accept(patient):
        with editing_review(tmp_path, patients) as review:
            review.decide(patient, Decision(accepted=True, mask=SEEN))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(accept, patients))
    assert sorted(read_review(tmp_path, patients).decisions) == patients


@pytest.mark.parametrize(
    ("origin", "state"), [("automatic", "needs-review"), ("guided", "undoubted"), ("own", "undoubted")]
)
def test_after_a_rejection_the_segmenters_next_try_is_looked_at(tmp_path, origin, state):
    review = reviewed(tmp_path, f"patient,decision,mask_digest\n007,reject,{SEEN}\n")
    assert standing_of("007", MaskRecord(origin=origin, digest=OTHER), review).state == state


def test_the_digest_follows_voxels_and_grid_and_not_how_they_are_stored(tmp_path):
    def digest(image, name="mask.nii.gz"):
        sitk.WriteImage(image, tmp_path / name)
        return mask_digest(tmp_path / name)

    mask = GRID.image(TUMOR.astype(np.uint8))
    assert digest(sitk.DICOMOrient(sitk.Cast(mask, sitk.sitkInt16) * 255, "ASR"), "mask.nrrd") == digest(mask)
    moved = sitk.Image(mask)
    moved.SetOrigin(np.add(mask.GetOrigin(), 0.1))
    grown = sitk.Image(mask)
    grown[0, 0, 0] = 1
    assert len({digest(mask), digest(moved), digest(grown)}) == 3
