import pytest

from tests.support.review import run_here, write_cohort, write_phantom
from vbiopsy.apps.segmenter import data
from vbiopsy.core.errors import InputError
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "run_each", run_here)
    return tmp_path


def statuses(root, masks, accept_doubtful=False):
    """Each patient has files of their own, or they would be one person."""
    for patient in masks:
        (root / patient).mkdir(exist_ok=True)
        write_phantom(root / patient)
    rows = [f"{name},{name}/pre.nii,{name}/post1.nii,{name}/{mask}.nii" for name, mask in masks.items()]
    (root / "cohort.csv").write_text("\n".join(["patient,pre,post1,mask", *rows]))
    with ResultsFolder(root / "out", "train segmenter") as folder:
        found = data.cohort_data(root / "cohort.csv", folder, Config(), 2.0, accept_doubtful)
    used = [status.patient for status in found.statuses if status.status == "ok"]
    assert f"{len(used) - len(found.held_out)} patients" in found.description
    return {status.patient: status.status for status in found.statuses}


def test_a_doubtful_mask_is_neither_trained_on_nor_held_out_until_that_very_mask_is_accepted(root):
    masks = {"a": "sound", "b": "sound", "c": "quiet"}
    assert statuses(root, masks)["c"] == "needs-review"
    assert statuses(root, masks, accept_doubtful=True)["c"] == "ok"
    (root / "out/review.csv").write_text("patient,decision\nc,accept\n")
    assert statuses(root, masks | {"c": "other-quiet"})["c"] == "needs-review"
    assert statuses(root, masks)["c"] == "ok"


def test_where_too_few_are_left_the_error_gives_the_next_step(root):
    write_phantom(root)
    write_cohort(root, {"a": "sound", "c": "quiet"})
    with ResultsFolder(root / "out", "train segmenter") as folder, pytest.raises(InputError, match="--accept-doubtful"):
        data.cohort_data(root / "cohort.csv", folder, Config(), 2.0)
