import pytest

import vbiopsy as api
from tests.histology.test_slide_formats import write_dicom_slide
from tests.support.cli import vbiopsy
from tests.support.dicom import export, slices, structure_set
from tests.support.mri import blank, phantom
from vbiopsy.inputs.cohort import read_cohort

IMAGES = phantom(blank((8, 8, 3)), phases=2)[0]


def touch(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def rows(result):
    return {row.pop("patient"): row.dropna().to_dict() for _, row in result.table.iterrows()}


def test_mama_mias_layout(tmp_path):
    touch(tmp_path, " ".join(f"data/images/DUKE_001/duke_001_{k:04}.nii.gz" for k in range(11)))
    touch(tmp_path / "data/images", "ISPY2_100899/ISPY2_100899_0000.nii.gz ISPY2_100899/ISPY2_100899_0001.nii.gz")
    touch(tmp_path / "data/segmentations", "expert/duke_001.nii.gz automatic/ISPY2_100899.nii.gz")
    result = api.discover_cohort(tmp_path / "data", out=tmp_path / "tables" / "mia.csv")
    duke, ispy = read_cohort(result.path).patients
    assert [path.resolve() for path in duke.study.phases] == sorted((tmp_path / "data/images/DUKE_001").iterdir())
    assert duke.study.mask.resolve() == tmp_path / "data/segmentations/expert/duke_001.nii.gz"
    assert (duke.site, ispy.site, len(ispy.study.phases), ispy.study.mask) == ("DUKE", "ISPY2", 2, None)
    assert result.failures == ()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            "pre.nii.gz post1.nii.gz post2.nii.gz ftv_mask.nii.gz voi_tissue_mask.nii.gz sub_post1.nii.gz",
            {"pre": "pre.nii.gz", "post1": "post1.nii.gz", "post2": "post2.nii.gz", "mask": "ftv_mask.nii.gz"},
        ),
        (
            "mri/007_T1_Pre.nrrd mri/007_T1_Post.nrrd mri/tumour_box.nii he/a.svs he/a.geojson",
            {
                "pre": "mri/007_T1_Pre.nrrd",
                "post1": "mri/007_T1_Post.nrrd",
                "box": "mri/tumour_box.nii",
                "histology": "he/a.svs",
                "roi": "he/a.geojson",
            },
        ),
        (
            "007.nii.gz 007_seg.nii.gz he/a.svs he/b.svs roi/a.xml roi/b.xml",
            {"dce": "007.nii.gz", "mask": "007_seg.nii.gz", "histology": "he", "roi": "roi"},
        ),
        ("dce.nii he/a.ndpi he/a.ndpi.ndpa", {"dce": "dce.nii", "histology": "he/a.ndpi", "roi": "he/a.ndpi.ndpa"}),
        ("dce.nii a.ndpi a.ndpi.ndpa a.geojson", {"dce": "dce.nii", "histology": "a.ndpi", "roi": "a.geojson"}),
        ("dce_0.mha dce_1.mha t2.mha tiles/1.png", {"pre": "dce_0.mha", "post1": "dce_1.mha", "histology": "tiles"}),
    ],
)
def test_one_folder_a_patient(tmp_path, files, expected):
    touch(tmp_path / "007", files)
    result = api.discover_cohort(tmp_path)
    assert rows(result) == {"007": {name: f"007/{path}" for name, path in expected.items()}}
    assert [patient.name for patient in read_cohort(tmp_path / "cohort.csv").usable] == ["007"]


def test_dicom_folders_and_only_masks_that_name_a_tumor(tmp_path):
    for patient, names in {"a": ("4-ax dyn pre", "5-ax dyn post1"), "b": ("pre", "post1")}.items():
        for name, image in zip(names, IMAGES, strict=True):
            export(tmp_path / patient / name, slices(image))
    mask = next(export(tmp_path / "a" / "rs", [structure_set({"skin": [], "GTV": []})]).iterdir())
    export(tmp_path / "b" / "rs", [structure_set({"breast": []})])
    result = api.discover_cohort(tmp_path)
    assert rows(result) == {
        "a": {"dce": "a", "mask": f"a/rs/{mask.name}", "label": "2"},
        "b": {"pre": "b/pre", "post1": "b/post1"},
    }
    assert "patient b: its DICOM-SEG or RTSTRUCT names no tumor" in result.remarks[0]


def test_what_cannot_be_told_is_reported_and_never_guessed(tmp_path):
    touch(tmp_path, "a/pre.nii a/post1.nii a/mask_jo.nii a/mask_al.nii b/pre.nii b/post2.nii b/Untitled.nii docs/x.txt")
    ran = vbiopsy("cohort", tmp_path)
    assert ran.status == 1
    for words in "a: 2 files could be its `mask`", "b: no file is named as its `post1`", "Untitled.nii", "out: docs":
        assert words in ran.output
    assert not read_cohort(tmp_path / "cohort.csv").patients[0].study.mask.exists()


def test_an_existing_table_is_not_overwritten(tmp_path):
    touch(tmp_path, "a/dce.nii")
    (tmp_path / "cohort.csv").write_text("mine")
    assert (vbiopsy("cohort", tmp_path).status, (tmp_path / "cohort.csv").read_text()) == (2, "mine")


def test_a_folder_without_patients_is_refused(tmp_path):
    touch(tmp_path, "pre.nii post1.nii")
    with pytest.raises(api.InputError, match="one folder a patient"):
        api.discover_cohort(tmp_path)


def examination(folder, person, study):
    for number, image in enumerate(IMAGES, 3):
        export(folder / f"{number}.000000-dyn", slices(image, number, PatientID=person, StudyInstanceUID=study))


@pytest.mark.parametrize(
    ("download", "given"), [("manifest-1600000000000",) * 2, ("manifest-1600000000000", ""), ("renamed",) * 2]
)
def test_a_download_from_tcia_has_its_patients_under_the_collection(tmp_path, download, given):
    touch(tmp_path / download, "metadata.csv Breast-MRI/LICENSE")
    for number in 1, 2:
        examination(tmp_path / download / f"Breast-MRI/P{number}/01-01-1990-MRI", f"P{number}", f"1.2.{number}")
    result = api.discover_cohort(tmp_path / given)
    found = {patient.name: patient.study.dce.resolve() for patient in read_cohort(result.path).usable}
    assert found == {name: tmp_path / download / "Breast-MRI" / name for name in ("P1", "P2")}
    assert result.failures == ()


def test_several_examinations_are_candidates_and_several_people_are_named_as_such(tmp_path):
    examination(tmp_path / "a/first", "Zebulon", "1.2.1")
    examination(tmp_path / "a/second", "Zebulon", "1.2.2")
    examination(tmp_path / "site/b", "Zebulon", "1.2.3")
    examination(tmp_path / "site/c", "Quagmire", "1.2.4")
    result = api.discover_cohort(tmp_path)
    assert rows(result)["a"] == {"dce": "CHOOSE ONE: a/first | a/second"}
    assert [failure for failure in result.failures if "people" in failure] == [
        "patient site: its DICOM files are of 2 people; if it holds one folder a patient, give it to `vbiopsy cohort`"
    ]


def test_a_dicom_slide_is_found_with_the_outline_that_is_named_as_its_folder(tmp_path):
    touch(tmp_path / "007", "dce.nii biopsy.xml")
    write_dicom_slide(tmp_path / "007/biopsy")
    expected = {"dce": "007/dce.nii", "histology": "007/biopsy", "roi": "007/biopsy.xml"}
    assert rows(api.discover_cohort(tmp_path)) == {"007": expected}
