import pytest

from vbiopsy.core.errors import InputError
from vbiopsy.inputs.cohort import read_cohort, refused_rows


@pytest.fixture
def cohort_of(tmp_path):
    def read(text):
        (tmp_path / "cohort.csv").write_text(text, encoding="utf-8")
        return read_cohort(tmp_path / "cohort.csv")

    return read


def test_a_table_saved_on_windows_in_germany_equals_the_clean_one(cohort_of, tmp_path):
    clean = cohort_of(
        "patient,pre,post1,post2,side,histology,mpp,age\n007,a/0.nii,a/1.nii,a/2.nii,left,s.svs,0.25,50\n"
    )
    messy = cohort_of(
        "\ufeffStudie 2024;;\r\n\r\nPatient ID;PRE; Post 2;Post_1;Side;Histology;MPP;Mask;age\r\n"
        "007;a\\0.nii;.\\a\\2.nii;a\\1.nii;L;s.svs;0,25;n/a;50\r\n;;;;;;;;\r\n"
    )
    assert messy.patients == clean.patients
    assert clean.patients[0].study.phases == tuple(tmp_path / f"a/{k}.nii" for k in range(3))
    assert (clean.patients[0].name, clean.patients[0].histology.mpp) == ("007", 0.25)
    assert messy.table.loc["007", "age"] == "50"


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("b,0.nii,,2.nii,,,,", "`post1` is empty"),
        ("b,,,,,,,", "`pre` is empty"),
        ("b,0.nii,1.nii,,4d.nii,,,", "both `dce` and `pre`"),
        ("b,0.nii,1.nii,,,both,,", "`side` is 'both'"),
        ("b,0.nii,1.nii,,,,s.svs,40x", "holds '40x'"),
        ("b,0.nii,1.nii,,,,s.svs,0", "`mpp` is 0"),
        ("b,C:\\data\\0.nii,1.nii,,,,,", "Windows machine"),
        (",0.nii,1.nii,,,,,", "no identifier"),
        ("b,0.nii,1.nii,,,,,\nb,2.nii,3.nii,,,,,", "repeated in rows 3, 4"),
    ],
)
def test_a_bad_row_fails_only_its_patient(cohort_of, row, problem):
    cohort = cohort_of(f"patient,pre,post1,post2,dce,side,histology,mpp\na,,,,4d.nii,,,\n{row}\n")
    assert [patient.name for patient in cohort.usable] == ["a"]
    [refusal] = refused_rows(cohort).values()
    assert problem in refusal.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,dce\na,x\n", "no `patient` column"),
        ("patient,pre\na,x\n", "names no MRI"),
        ("patient,dce,Mask,mask\na,x,y,z\n", "mean the same"),
        ("patient,dce,Tumor mask\na,x,m.nii.gz\n", "name it `mask`"),
    ],
)
def test_a_bad_header_refuses_the_table(cohort_of, text, message):
    with pytest.raises(InputError, match=message):
        cohort_of(text)


def test_a_covariate_named_like_a_file_column_is_left_alone(cohort_of):
    assert cohort_of("patient,dce,Histologic type\na,x,ductal/lobular\n").usable[0].histology is None


@pytest.mark.parametrize("column", ["ROI", "label", "GTV", "drawn by Ann"])
def test_a_column_of_masks_under_another_name_is_refused(cohort_of, tmp_path, column):
    (tmp_path / "drawn.nii.gz").touch()
    with pytest.raises(InputError, match=r"name (it|the column) `mask`"):
        cohort_of(f"patient,dce,{column}\na,x,drawn.nii.gz\n")
    assert cohort_of(f"patient,dce,_{column}\na,x,drawn.nii.gz\n").usable[0].study.mask is None


def test_a_column_of_dicom_folders_under_another_name_is_told_its_name(cohort_of, tmp_path):
    (tmp_path / "scans/b").mkdir(parents=True)
    with pytest.raises(InputError, match="`dce` for a whole MRI study"):
        cohort_of("patient,dicom,pre,post1\na,,x,y\nb,scans/b,,\n")


def test_a_column_of_folders_is_refused_but_a_word_that_names_one_is_not(cohort_of, tmp_path):
    (tmp_path / "A/seg").mkdir(parents=True)
    with pytest.raises(InputError, match="would not be read"):
        cohort_of("patient,dce,mask,second reader\na,x,m.nii,A/seg\n")
    assert cohort_of("patient,dce,site\na,x,A\n").usable[0].site == "A"


def test_rows_that_share_a_person_or_a_file_are_one_person(cohort_of):
    rows = "a,1,s,", "b,2,./s,", "c,3,t,Ann", "d,4,u,ann", "e,5,TCGA-AA-0001-11A.svs,"
    cohort = cohort_of("\n".join(["patient,dce,histology,Person", *rows]))
    assert cohort.paired_persons.to_dict() == {"a": "a", "b": "a", "c": "Ann", "d": "Ann"}
    assert "normal tissue" in cohort.patients[-1].problem
