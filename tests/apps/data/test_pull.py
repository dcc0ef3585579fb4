"""Pulls of simulated patients from a stand-in bucket on loopback."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.commons import Commons, dicom_slide, plain_slide
from tests.support.mri import assert_phases, read
from tests.support.protocols import Scan, datasets_of, dce, volume
from vbiopsy.histology.check import check_histology
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.inputs.cohort import read_cohort

ONE, TWO = "TCGA-BH-0001", "TCGA-E2-0002"
PAIR = [dce(5, "SAG 3D (PRE-CONTRAST)", 4, 0), dce(6, "SAG 3D (POST-CONTRAST)", 4, 1)]
PIXELS = plain_slide()


def add_patient(commons, patient, scans=PAIR, pixels=PIXELS, **slide):
    """Returns the keys of the MRI's files, and of the slide's."""
    mri = [key for scan in scans for key in commons.add("tcga_brca", patient, datasets_of(scan, 4))]
    return mri, commons.add("tcga_brca", patient, dicom_slide(pixels, **slide), date="2005-01-01")


def pull(commons, folder, *options):
    with commons.serving(folder):
        return command("data", "pull", "tcga-brca", "--out", folder / "out", *options)


def table(folder, name="cohort.csv"):
    return pd.read_csv(folder / "out" / name, dtype=str, index_col="patient")


def fetched(folder):
    return {path.name: path.read_bytes() for path in (folder / "out").rglob("*.dcm")}


@pytest.mark.parametrize(
    ("pack", "scanned_mpp", "step"), [("pancancer", 0.2527, 4), ("starter", 0.2527, 1), ("pancancer", 0.499, 1)]
)
def test_only_the_level_that_the_pack_needs_is_fetched_and_it_opens_alone(tmp_path, pack, scanned_mpp, step):
    commons = Commons()
    pixels = plain_slide(side_px=1024)
    _, levels = add_patient(commons, ONE, pixels=pixels, mpp=scanned_mpp)
    assert pull(commons, tmp_path, "--pack", pack).status == 0

    [patient] = read_cohort(tmp_path / "out/cohort.csv").patients
    [file] = patient.histology.path.iterdir()
    assert [key for key, asked, _ in commons.requests if key in levels and not asked] == [levels[step // 4]]
    with Slide(file, patient.histology.mpp) as slide:
        expected = Image.fromarray(pixels).reduce(step)
        shown = slide.read_level(0, 0, 0, expected.size)
        assert (slide.width, slide.mpp) == (expected.width, pytest.approx(scanned_mpp * step))
    assert np.abs(np.array(shown.convert("L"), int) - np.array(expected.convert("L"))).mean() < 3
    assert check_histology(replace(patient.histology, roi=None), None, HistologySettings(whole_slides=True))
    assert table(tmp_path, "plan.csv")["size_mb"].astype(float).iloc[-1] == round(file.stat().st_size / 1e6, 3)
    if step > 1:
        assert sum(sent for key, _, sent in commons.requests if key == levels[0]) < len(commons.objects[levels[0]]) / 3


def test_busy_cut_and_damaged_transfers_end_in_the_right_bytes(tmp_path):
    commons = Commons()
    mri, levels = add_patient(commons, ONE, mpp=0.499)
    faults = ["busy"] * 3, ["cut"] * 2, ["damaged"], ["cut", "busy", "no range"]
    commons.faults = dict(zip(mri, faults, strict=False))
    commons.faults[mri[0].split("/")[0] + "/"] = ["busy", "cut"]
    commons.faults[levels[0]] = ["cut", None, "cut"]

    assert pull(commons, tmp_path).status == 0

    assert not any(commons.faults.values())
    assert fetched(tmp_path) == {key.split("/")[1]: commons.objects[key] for key in (*mri, levels[0])}
    assert commons.requests[-1][2] < len(commons.objects[levels[0]])  # it went on from the cut


@pytest.mark.parametrize(
    ("fault", "message"),
    [("busy", "busy at every try"), ("cut", "broke off"), ("damaged", "damaged twice"), ("gone", "answers 404")],
)
def test_a_file_that_never_comes_fails_one_patient_and_a_repeat_fetches_only_what_is_lacking(tmp_path, fault, message):
    commons = Commons()
    mri, _ = add_patient(commons, ONE)
    others, _ = add_patient(commons, TWO)
    commons.faults[mri[-1]] = [fault] * 100

    ran = pull(commons, tmp_path)
    assert ran.status == 1
    assert message in table(tmp_path, "status.csv").loc[ONE, "message"]
    assert list(table(tmp_path).index) == [TWO]

    commons.faults.clear()
    commons.requests.clear()
    spoiled = next((tmp_path / "out").rglob(others[0].split("/")[1]))
    spoiled.write_bytes(spoiled.read_bytes()[::-1])
    assert pull(commons, tmp_path).status == 0
    assert {key for key, *_ in commons.requests if key in mri + others} == {mri[-1], others[0]}
    assert table(tmp_path)["site"].to_dict() == {ONE: "BH", TWO: "E2"}


def test_a_slide_that_lacks_its_level_gives_a_finer_one_or_leaves_the_patient_unpaired(tmp_path):
    commons = Commons()
    del commons.objects[add_patient(commons, ONE)[1][1]]
    for key in add_patient(commons, TWO)[1][:2]:
        del commons.objects[key]
    ran = pull(commons, tmp_path)
    assert ran.status == 1
    assert f"patient {TWO}: the bucket has 2 of the 4 files of its slide" in ran.output
    assert table(tmp_path)["mpp"].fillna("").to_dict() == {ONE: "0.2527", TWO: ""}


@pytest.mark.parametrize(
    ("scans", "series"),
    [
        ([dce(2, PAIR[0].name, 4, 0), *PAIR], "5 6"),
        ([dce(501, "HR DYN_THRIVE", 8, 0, 0), dce(601, "DYN_THRIVE HR", 12, 0, 1, 2)], "601"),
        ([replace(scan, tags={"ImageType": ["DERIVED", "SECONDARY"]}) for scan in PAIR], "5 6"),
    ],
    ids=["two named as pre-contrast", "a trial run before the injection", "a workstation's copies"],
)
def test_headers_and_pixels_settle_what_the_index_cannot(tmp_path, scans, series):
    commons = Commons()
    add_patient(commons, ONE, scans)
    assert pull(commons, tmp_path).status == 0
    assert table(tmp_path).loc[ONE, "series"] == series
    chosen = [scan for scan in scans if str(scan.number) in series.split()]
    expected = [volume(scan, phase, scan.breasts[0], 4) for scan in chosen for phase in scan.phases]
    assert_phases(read(dce=tmp_path / "out" / table(tmp_path).loc[ONE, "dce"], series=series), expected)


def test_a_dynamic_series_without_contrast_is_not_listed(tmp_path):
    commons = Commons()
    add_patient(commons, ONE, [Scan(4, "Ax Vibrant MULTIPHASE", 12, (0, 0, 0))])
    ran = pull(commons, tmp_path)
    assert ran.status == 2
    assert "nothing enhances" in ran.output


def test_a_full_disk_is_refused_before_any_file_is_fetched(tmp_path, monkeypatch):
    commons = Commons()
    add_patient(commons, ONE)
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    ran = pull(commons, tmp_path)
    assert ran.status == 2
    assert "take fewer with --patients" in ran.output
    assert not fetched(tmp_path)


def test_a_bucket_that_is_down_ends_the_command_at_once(tmp_path):
    commons = Commons()
    add_patient(commons, ONE)
    with commons.serving(tmp_path), pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.support.commons._Handler.do_GET", lambda handler: setattr(handler, "close_connection", 1))
        with pytest.raises(vbiopsy.InputError, match="cannot be reached"):
            vbiopsy.pull_cohort("tcga-brca", out=tmp_path / "out")


def test_an_edited_table_survives_a_dry_run_and_a_repeat(tmp_path):
    commons = Commons()
    add_patient(commons, ONE)
    pull(commons, tmp_path)
    assert pull(commons, tmp_path, "--dry-run").status == 0
    path = tmp_path / "out/cohort.csv"
    edited = path.read_text().replace(",BH", ",Pittsburgh")
    path.write_text(edited)
    assert pull(commons, tmp_path, "--dry-run").status == 0
    assert "was changed after vbiopsy wrote it" in pull(commons, tmp_path).output
    assert path.read_text() == edited
