import json
import os
import subprocess
import sys

import pytest

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file, file_digest
from vbiopsy.core.space import FeatureSpace
from vbiopsy.runs.folder import ResultsFolder, writer_of
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, weights_stamp


def write(path, *names, command="run", text="ours", **options):
    with ResultsFolder(path, command, **options) as folder:
        for name in names:
            folder.write_text(name, text)


@pytest.mark.parametrize("name", ["report.html", "scores.csv", "tiles/a.png"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    (tmp_path / "tiles").mkdir()
    (tmp_path / name).write_text("theirs")
    with pytest.raises(InputError, match="did not write it"):
        write(tmp_path, name)
    assert (tmp_path / name).read_text() == "theirs"


def test_an_edited_result_is_neither_overwritten_nor_removed(tmp_path):
    write(tmp_path, "masks/a.nii.gz")
    (tmp_path / "masks/a.nii.gz").write_text("corrected")
    with pytest.raises(InputError, match="was changed"):
        write(tmp_path, "masks/a.nii.gz")
    write(tmp_path, "other.csv")
    assert (tmp_path / "masks/a.nii.gz").read_text() == "corrected"


def test_outputs_of_a_patient_who_left_the_cohort_are_removed(tmp_path):
    write(tmp_path, "tiles/a.png", "tiles/b.png")
    (tmp_path / "tiles/notes.txt").touch()
    write(tmp_path, "tiles/a.png")
    assert sorted(path.name for path in (tmp_path / "tiles").iterdir()) == ["a.png", "notes.txt"]


def test_another_commands_results_are_replaced_only_where_that_is_meant(tmp_path):
    write(tmp_path, "report.html", command="segment")
    write(tmp_path, "report.html", replaces=["segment"])
    assert writer_of(tmp_path / "report.html") == "run"
    with pytest.raises(InputError, match="result of `vbiopsy run`"):
        write(tmp_path, "report.html", command="segment")


def test_a_second_writer_is_refused(tmp_path):
    with ResultsFolder(tmp_path, "run"), pytest.raises(InputError, match="another vbiopsy command"):
        write(tmp_path, "scores.csv")


def test_a_killed_run_leaves_no_report_lock_or_partial_file(tmp_path):
    write(tmp_path, "scores.csv", "report.html")
    script = (
        "import os, sys\n"
        "from vbiopsy.core.files import atomic_file\n"
        "from vbiopsy.runs.folder import ResultsFolder\n"
        "with ResultsFolder(sys.argv[1], 'run') as folder:\n"
        "    folder.write_text('new.csv', 'whole')\n"
        "    with atomic_file(folder.claim('scores.csv')) as temporary:\n"
        "        temporary.write_text('half')\n"
        "        os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert (tmp_path / "scores.csv").read_text() == "ours"
    assert not (tmp_path / "report.html").exists()
    write(tmp_path, "new.csv", "scores.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".vbiopsy", "new.csv", "scores.csv"]


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "precious.txt").touch()
    (tmp_path / "out/.vbiopsy").mkdir(parents=True)
    (tmp_path / "out/.vbiopsy/journal").write_text(
        json.dumps(["../precious.txt", "run", file_digest(tmp_path / "precious.txt")])
    )
    write(tmp_path / "out", "scores.csv")
    assert (tmp_path / "precious.txt").exists()


def test_an_interrupted_entry_is_not_done_and_a_new_one_replaces_the_old(tmp_path):
    with ResultsFolder(tmp_path, "run") as folder:
        old, new = (Entry.of(folder, "mask", "../a", setting) for setting in (1, 2))
        with old.writing():
            pass
        with pytest.raises(KeyboardInterrupt), new.writing():
            raise KeyboardInterrupt
        assert (old.done, new.done) == (True, False)
        with new.writing():
            pass
        assert (old.done, new.done) == (False, True)


def test_a_file_swapped_with_its_size_and_date_kept_is_noticed(tmp_path):
    file = tmp_path / "dicom/1.dcm"
    file.parent.mkdir()
    file.write_text("old")
    before, status = file_stamps([file.parent]), file.stat()
    assert file_stamps([file.parent]) == before
    while file.stat().st_ctime_ns == status.st_ctime_ns:  # the disk's clock ticks coarsely
        file.write_text("new")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_stamps([file.parent]) != before


def test_a_result_that_is_edited_while_the_command_runs_is_kept(tmp_path):
    write(tmp_path, "masks/a.nii.gz")
    with ResultsFolder(tmp_path, "run") as folder:
        path = folder.claim("masks/a.nii.gz")
        path.write_text("corrected")
        with pytest.raises(InputError, match="was changed"), atomic_file(path) as temporary:
            temporary.write_text("ours again")
        folder.write_text("masks/b.nii.gz", "ours").write_text("corrected")
    write(tmp_path, "other.csv")
    assert [path.read_text() for path in (tmp_path / "masks").iterdir()] == ["corrected", "corrected"]


def test_a_part_that_does_not_exist_has_no_digest():
    with pytest.raises(FileNotFoundError, match="moved_away"):
        code_digest("mri", "moved_away")


def test_one_file_can_be_a_part():
    assert code_digest("runs/resume.py") not in (code_digest("runs/folder.py"), code_digest("runs"))


def test_weights_replaced_in_place_are_noticed_where_the_space_has_no_digest(tmp_path):
    space = FeatureSpace(extractor="x", feature_dim=8, tile_um=400, tile_px=512, input_px=224)
    weights = tmp_path / "weights.pth"
    weights.write_text("first")
    before = weights_stamp(space, weights)
    weights.write_text("the second")
    assert weights_stamp(space, weights) != before
    assert weights_stamp(space.model_copy(update={"weights_digest": "a"}), weights) is None
