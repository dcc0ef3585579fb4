"""The way out to other programs, and back."""

import gzip
import shutil
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import yaml

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.cohorts import tiny_cohort
from tests.support.dicom import SECRETS, export, slices
from tests.support.mri import OBLIQUE, array, assert_same_image, blank, phantom, read, save, save_phases
from tests.support.packs import tiny_pack
from vbiopsy.apps.study.imaging import exports, workers
from vbiopsy.core.tables import read_keyed
from vbiopsy.mri.masks import read_mask
from vbiopsy.runs.executors.outcome import Failure, attempt
from vbiopsy.simulate.mri import simulate_study

BOTH = {"export_phases": True, "export_dicom_seg": True}
TABLE = """patient,dce,pre,post1,mask,box
own,dicom,,,tumor.nii.gz,
found,dicom,,,,tumor.nii.gz
nifti,,pre.nii.gz,post1.nii.gz,tumor.nii.gz,
stripped,stripped,,,tumor.nii.gz,
unfound,dicom,,,,
missing,nowhere,,,tumor.nii.gz,
"""


@pytest.fixture
def cohort(tmp_path):
    images, tumor = phantom(blank(rotation=OBLIQUE), phases=2)
    series = [slices(image, number) for number, image in enumerate(images, 5)]
    export(tmp_path / "dicom", *series)
    for dataset in series[1]:
        del dataset.FrameOfReferenceUID
    export(tmp_path / "stripped", *series)
    save_phases(images, tmp_path)
    save(tumor, tmp_path / "tumor.nii.gz")
    (tmp_path / "cohort.csv").write_text(TABLE)
    return tmp_path / "cohort.csv"


@pytest.fixture
def worked(monkeypatch):
    """Does the work in this process, and lists for each step the patients for whom it succeeded."""
    done = {}

    def run_each(work, jobs, config, description, **_):
        for job in jobs:
            outcome = attempt(work, job)
            if not isinstance(outcome, Failure):
                done.setdefault(description, []).append(job.patient)
            yield job, outcome

    monkeypatch.setattr(exports, "run_each", run_each)
    monkeypatch.setattr(workers, "run_each", run_each)
    return done


def segment(cohort, **options):
    return vbiopsy.segment(cohort, out=cohort.with_name("out"), segmenter="ftv", **options)


def contents(folder):
    paths = (path for path in folder.rglob("*") if ".vbiopsy" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def give_mask(cohort, path):
    cohort.write_text(TABLE.replace("found,dicom,,,,tumor.nii.gz", f"found,dicom,,,{path},"))


def test_everyone_gets_what_their_input_allows_and_only_the_seg_holds_identifiers(cohort):
    out = cohort.with_name("out")
    options = "--segmenter", "ftv", "--workers", 1, "--export-phases", "--export-dicom-seg"
    ran = command("segment", cohort, "--out", out, *options)

    status = read_keyed(out / "status.csv")
    assert list(status.index[status["status"] == "failed"]) == ["unfound", "missing"]
    assert "no DICOM-SEG: post1 is not DICOM" in status.loc["nifti", "message"]
    assert "no DICOM-SEG: its images have no FrameOfReferenceUID" in status.loc["stripped", "message"]
    assert "hold the patients' identifiers" in ran.output
    assert (out / "phases/unfound_sub.nii.gz").exists()
    for patient in "own", "found", "nifti", "stripped":
        mask = sitk.ReadImage(out / f"masks/{patient}.nii.gz")
        for name in "pre", "post1", "sub":
            assert_same_image(sitk.ReadImage(out / f"phases/{patient}_{name}.nii.gz"), mask, atol=np.inf)
    own, found = (pydicom.dcmread(out / f"dicom-seg/{name}.dcm").SegmentSequence[0] for name in ("own", "found"))
    assert own.SegmentAlgorithmType == "MANUAL"
    assert found.SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert found.SegmentAlgorithmName == "vbiopsy functional tumor volume"

    files = {file.relative_to(out).as_posix(): file.read_bytes() for file in out.rglob("*") if file.is_file()}
    files = {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in files.items()}
    files["console"] = ran.output.encode()
    telling = {name for name, data in files.items() if any(secret.encode() in data for secret in SECRETS)}
    assert telling == {"dicom-seg/own.dcm", "dicom-seg/found.dcm"}


def test_turning_exports_on_and_off_redoes_nothing_and_leaves_no_trace(cohort, worked):
    def radiomics(**options):
        worked.clear()
        return contents(
            vbiopsy.extract_radiomics(cohort, out=cohort.with_name("out"), segmenter="ftv", **options).folder
        )

    others = {"cohort": "cohort.csv", "accept_doubtful": False}
    plain = radiomics()
    assert yaml.safe_load(plain["config.yaml"])["options"] == others | dict.fromkeys(BOTH, False)
    exported = radiomics(**BOTH)
    assert set(worked) == {"NIfTI phases", "DICOM-SEG"}
    assert yaml.safe_load(exported["config.yaml"])["options"] == others | BOTH
    assert radiomics(**BOTH) == exported
    assert not worked
    (cohort.with_name("out") / "dicom-seg/own.dcm").unlink()
    assert radiomics(**BOTH) == exported
    assert worked == {"DICOM-SEG": ["own"]}
    assert radiomics() == plain
    assert not worked


@pytest.mark.parametrize("name", ["out/masks/found.nii.gz", "out/phases/Segmentation.seg.nrrd"])
def test_an_edited_mask_goes_back_in_and_redoes_only_that_patient(name, cohort, worked):
    out = segment(cohort, **BOTH).folder
    edited = sitk.Cast(sitk.BinaryDilate(sitk.ReadImage(out / "masks/found.nii.gz")), sitk.sitkUInt16)
    saved = edited
    if name.endswith(".seg.nrrd"):
        saved = edited[5:-2, 3:-5, 1:-1]
        for key, value in {"ID": "Segment_1", "Name": "Segment_1", "LabelValue": "1", "Layer": "0"}.items():
            saved.SetMetaData(f"Segment0_{key}", value)
    path = save(saved, cohort.parent / name)
    as_saved = path.read_bytes()
    give_mask(cohort, name)

    worked.clear()
    segment(cohort, **BOTH)
    assert worked == {"Masks": ["found"], "DICOM-SEG": ["found"]}
    study = read(dce=cohort.with_name("dicom"))
    for result in "masks/found.nii.gz", "dicom-seg/found.dcm":
        np.testing.assert_array_equal(array(read_mask(out / result, study)), array(edited))
    assert pydicom.dcmread(out / "dicom-seg/found.dcm").SegmentSequence[0].SegmentAlgorithmType == "MANUAL"
    segment(cohort)
    assert path.read_bytes() == as_saved


def test_files_edited_in_place_are_never_lost_and_no_seg_shows_the_earlier_mask(cohort, worked):
    out = segment(cohort, **BOTH).folder
    mask = sitk.BinaryDilate(sitk.ReadImage(out / "masks/found.nii.gz"))
    edited = {name: save(mask, out / name).read_bytes() for name in ("masks/found.nii.gz", "phases/own_sub.nii.gz")}

    statuses = {status.patient: status for status in segment(cohort, **BOTH).statuses}
    assert "name it in the `mask` column" in statuses["found"].message
    assert not (out / "dicom-seg/found.dcm").exists()
    assert statuses["own"].status == "ok"
    assert "own_sub.nii.gz was changed" in statuses["own"].message
    segment(cohort, **BOTH)
    segment(cohort)
    cohort.write_text(TABLE.replace("\nfound,", "\nrenamed,"))
    segment(cohort)
    assert {name: (out / name).read_bytes() for name in edited} == edited


def test_a_later_command_removes_the_exports_but_not_one_that_became_an_input(cohort, worked):
    out = segment(cohort, **BOTH).folder
    shutil.copytree(out / "dicom-seg", out / ".vbiopsy/exporting")  # as a killed run leaves it
    give_mask(cohort, "out/dicom-seg/found.dcm")
    result = vbiopsy.extract_radiomics(cohort, out=out, segmenter="ftv")
    assert "found" in result.masks
    assert list(out.rglob("*.dcm")) == [out / "dicom-seg/found.dcm"]
    assert not (out / "phases").exists()


def test_the_bundled_network_is_named_as_automatic(cohort, worked):
    study, _ = simulate_study(np.random.default_rng(0), tiny=True)
    phases = (sitk.Cast(phase, sitk.sitkInt16) for phase in (study.pre, study.post))
    export(cohort.with_name("breast"), *(slices(phase, number) for number, phase in enumerate(phases, 5)))
    cohort.write_text("patient,dce\nfound,breast\n")
    out = vbiopsy.segment(cohort, out=cohort.with_name("out"), export_dicom_seg=True).folder
    [made] = pydicom.dcmread(out / "dicom-seg/found.dcm").SegmentSequence
    assert (made.SegmentAlgorithmType, made.SegmentAlgorithmName) == ("AUTOMATIC", "vbiopsy bundled network")


def test_run_exports_without_redoing_its_study(tmp_path, worked):
    table = tiny_cohort(tmp_path, 34)
    table.to_csv(tmp_path / "cohort.csv")
    tiny_pack(tmp_path / "pack", demonstration=True)
    out = tmp_path / "out"
    arguments = "run", tmp_path / "cohort.csv", "--out", out, "--pack", tmp_path / "pack"
    arguments += "--config", tmp_path / "quick.yaml"
    assert command(*arguments).status == 0
    assert yaml.safe_load((out / "config.yaml").read_text())["options"]["export_phases"] is False
    fitted_at = (out / "features.csv").stat().st_mtime_ns

    worked.clear()
    ran = command(*arguments, "--export-phases", "--export-dicom-seg")
    assert ran.status == 0
    assert f"NIfTI phases in phases/: {len(table)}" in ran.output
    assert set(worked) == {"NIfTI phases"}
    assert (out / "features.csv").stat().st_mtime_ns == fitted_at
    assert read_keyed(out / "status.csv")["message"].str.contains("no DICOM-SEG").all()


@pytest.mark.parametrize("name", ["segment", "radiomics", "run"])
def test_without_highdicom_the_option_is_refused_before_any_work(name, cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "highdicom", None)
    ran = command(name, cohort, "--out", cohort.with_name("out"), "--export-dicom-seg")
    assert ran.status == 2
    assert "pip install '.[dicom-seg]'" in ran.output
    assert not cohort.with_name("out").exists()
