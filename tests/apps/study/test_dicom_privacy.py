import gzip

from tests.support.cli import vbiopsy
from tests.support.dicom import SECRETS, export, segmentation, slices
from tests.support.mri import array, phantom


def test_no_identifying_header_field_reaches_any_output(tmp_path):
    images, tumor = phantom(phases=2)
    series = [slices(image, number) for number, image in enumerate(images, 5)]
    export(tmp_path / "good", *series, [segmentation(series[0], array(tumor), ["Zebulon's tumor"])])
    export(tmp_path / "ambiguous", *series, slices(images[0], 2, "Quagmire"))
    broken = next(export(tmp_path / "broken", *series).iterdir())
    broken.write_bytes(broken.read_bytes()[:-50])
    (tmp_path / "cohort.csv").write_text("patient,dce,mask\na,good,good\nb,ambiguous,good\nc,broken,good\n")

    ran = vbiopsy("segment", tmp_path / "cohort.csv", "--out", tmp_path / "out", "--workers", 1)

    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    contents = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    assert {"report.html", "status.csv", "a.nii.gz"} <= {file.name for file in files}
    assert "patient b: dce" in ran.output
    assert "patient c: dce" in ran.output
    for content in ran.output.encode(), *contents:
        assert not any(secret.lower().encode() in content.lower() for secret in SECRETS)
