from tests.support.cohorts import tiny_cohort
from vbiopsy.apps.study.run import simulated_cohort


def test_a_simulated_cohort_does_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    written = []
    for cores in 1, 4:
        monkeypatch.setattr(simulated_cohort, "usable_cores", lambda cores=cores: cores)
        root = tmp_path / str(cores)
        tiny_cohort(root, 8)
        files = (file for pattern in ("*.nii.gz", "*.png", "cohort.csv") for file in root.rglob(pattern))
        written.append({file.relative_to(root): file.read_bytes() for file in files})
    assert len(written[0]) > 8
    assert written[0] == written[1]
