"""Whatever is run, edited or killed, in whatever order, the user's files stay, and no result tells where they are."""

import gzip
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import vbiopsy
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.tables import read_keyed
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.runs.executors import each
from vbiopsy.runs.executors.outcome import attempt
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import Invocation, invoked
from vbiopsy.runs.options import Options
from vbiopsy.simulate.cohort import simulate_patient

PRIVATE = "Jane O'Doe & co"
OUTPUTS = ("masks/a", "masks/b", "model", "report.html")
FILES = ("masks/a", "masks/b", "model/weights", "model/notes", "report.html", "notes")


class Killed(BaseException):
    pass


class Fuse:
    """Lets some changes of the disk through. After that none happens, not even in cleaning up, as after a kill."""

    def __init__(self, patch, changes):
        self.left = changes
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, self._counted(getattr(os, name)))

    def _counted(self, change):
        def counted(path, *args, **kwargs):
            if not str(path).endswith("lock"):
                self.left -= 1
                if self.left < 0:
                    raise Killed
            return change(path, *args, **kwargs)

        return counted


def until_killed(changes, work):
    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        Fuse(patch, changes)
        work()


class Writing(Options):
    COMMAND = "write"

    inputs: list[Path]
    out: Path


def write_outputs(inputs, *, out, name, outputs, text):
    with invoked(Writing.of(inputs=inputs, out=out)), ResultsFolder(out, name, replaces=["segment"]) as folder:
        for output in outputs:
            if output == "model":
                with atomic_folder(folder.claim(output)) as temporary:
                    (temporary / "weights").write_text(text)
            else:
                folder.write_text(output, text)


RUNS = st.tuples(
    st.sampled_from(["segment", "run"]),
    st.lists(st.sampled_from(OUTPUTS), unique=True).map(sorted),
    st.lists(st.sampled_from([*FILES, "masks"]), max_size=1),
    st.integers(0, 12) | st.just(1000),
)


@settings(max_examples=150)
@given(st.lists(RUNS | st.sampled_from(FILES), max_size=8))
@example([("run", ["masks/a", "masks/b"], [], 2), "masks/a", ("run", ["masks/a"], [], 1000)])
@example([("run", ["masks/a", "model"], [], 1000), ("run", [], ["model/weights"], 1000)])
def test_no_sequence_of_commands_edits_and_kills_harms_a_users_file(steps):
    with TemporaryDirectory() as root:
        out, edited = Path(root), {}
        for number, step in enumerate(steps):
            if isinstance(step, str):
                (out / step).parent.mkdir(exist_ok=True)
                (out / step).write_text(f"edit {number}")
                edited[out / step] = f"edit {number}"
                continue
            name, outputs, named, changes = step
            inputs = [out / path for path in named]
            given_files = [file for path in inputs for file in (path, *path.glob("*")) if file.is_file()]
            expected = edited | {file: file.read_text() for file in given_files if not file.name.startswith(".")}
            options = {"out": out, "name": name, "outputs": outputs, "text": f"result {number}"}
            with suppress(InputError):
                until_killed(changes, partial(write_outputs, inputs, **options))
            assert {file: file.read_text() for file in expected} == expected


@pytest.mark.parametrize("changes", range(16))
def test_a_command_that_was_killed_at_any_point_can_be_repeated(tmp_path, changes):
    write = partial(write_outputs, [], out=tmp_path, name="run", outputs=OUTPUTS)
    write(text="first")
    until_killed(changes, partial(write, text="second"))
    write(text="third")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and ".vbiopsy" not in path.parts]
    assert [file.read_text() for file in files] == ["third"] * len(OUTPUTS)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    patient = simulate_patient(np.random.default_rng(3), tiny=True)
    for name, voxels in zip(("pre", "post"), patient.study.voxels, strict=False):
        write_nifti(voxels, patient.study.grid, folder / f"{name}.nii")
    write_mask(patient.mask, patient.study, folder / "mask.nii")
    return folder


@pytest.fixture
def segment(images, tmp_path, monkeypatch):
    """Runs `vbiopsy segment` on rows of `patient, pre, mask`, without the wait for a worker to start."""

    def in_this_process(work, jobs, *_):
        yield from enumerate(attempt(work, job) for job in jobs)

    monkeypatch.setattr(each, "run_locally", in_this_process)
    root = shutil.copytree(images, tmp_path / PRIVATE)

    def run(*rows):
        lines = ["patient,pre,mask,post1", *(f"{row},post.nii" for row in rows)]
        (root / "cohort.csv").write_text("\n".join(lines))
        return vbiopsy.segment(root / "cohort.csv", out=root / "out")

    return run


@pytest.mark.parametrize("row", ["007,pre.nii,out/masks/7.nii.gz", "007,,./out/../out/masks/7.nii.gz"])
def test_a_mask_that_the_table_names_stays_even_if_its_row_is_refused(segment, row):
    mask = segment("7,pre.nii,mask.nii").masks["7"]
    content = mask.read_bytes()
    for rows in ([row], [row], ["8,pre.nii,mask.nii"]):
        segment(*rows)
        assert mask.read_bytes() == content


def test_a_mask_that_was_corrected_after_a_kill_is_kept_and_named(segment, tmp_path, monkeypatch):
    rows = "A,pre.nii,mask.nii", "B,pre.nii,mask.nii"
    with monkeypatch.context() as patch:
        patch.setattr("vbiopsy.apps.study.imaging.commands.record_latest", Mock(side_effect=Killed))
        with pytest.raises(Killed):
            segment(*rows)
    mask = tmp_path / PRIVATE / "out/masks/A.nii.gz"
    mask.write_text("corrected")
    [failure] = segment(*rows).failures
    assert failure.startswith("patient A: out/masks/A.nii.gz was changed")
    assert mask.read_text() == "corrected"


def test_results_name_a_file_as_the_table_does_and_no_folder_above_it(segment, tmp_path):
    (tmp_path / PRIVATE / "cut.nii").write_text("not an image")
    cells = {"missing": "scans/pre.nii", "above": "../pre.nii", "damaged": "cut.nii", "absolute": "/no/such/pre.nii"}
    out = segment("whole,pre.nii,mask.nii", *(f"{name},{cell},mask.nii" for name, cell in cells.items())).folder
    messages = read_keyed(out / "status.csv")["message"]
    for name, cell in cells.items():
        assert f"({cell})" in messages[name]
    for file in filter(Path.is_file, out.rglob("*")):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert b"Jane" not in content, file
        assert bytes(tmp_path) not in content, file


def test_shortening_leaves_pictures_tags_and_addresses_alone():
    invocation = Invocation()
    invocation.hide_folder(Path("/p"))
    page = '<p>/p/a.nii</p><img src="data:image/png;base64,AB/p/C+/p/"> https://p/x ../p/b'
    assert invocation.shorten_page(page) == page.replace("/p/a.nii", "a.nii")
