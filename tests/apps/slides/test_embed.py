import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.packs import tiny_pack
from tests.support.slides import GLASS, feature, painted, ring, tissue, write_geojson, write_slide
from vbiopsy.apps.slides import embed as workflow
from vbiopsy.apps.slides import embed_jobs
from vbiopsy.apps.slides.embed import embed
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.tiles import write_tile
from vbiopsy.runs.executors.outcome import attempt


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture
def worked_on(monkeypatch):
    """Runs jobs in this process, which saves starting a worker, and lists their names."""
    names = []

    def run_each(work, jobs, *_, **__):
        for job in jobs:
            names.append(job.name)
            yield job, attempt(work, job)

    monkeypatch.setattr(workflow, "run_each", run_each)
    return names


@pytest.fixture
def slides(tmp_path):
    for seed, name in enumerate(["a.svs", "b.svs"]):
        write_slide(tmp_path / "slides" / name, tissue(1, 2, seed=seed))
    return tmp_path / "slides"


def outputs(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("[bt]*/**/*.*"))


def test_bad_slides_are_counted_in_the_status_table_and_the_rest_are_done(slides, pack, tmp_path):
    (slides / "corrupt.svs").write_bytes(b"II*\0")
    write_slide(slides / "empty.svs", painted([[GLASS, GLASS]]))
    write_slide(slides / "no mpp.svs", tissue(1, 1), mpp=None)

    ran = vbiopsy("embed", slides, "--out", tmp_path / "out", "--pack", pack.folder)
    status = pd.read_csv(tmp_path / "out/status.csv", index_col="patient")

    assert (ran.status, "Made 2 of 5 bags, with 4 tiles" in ran.output) == (1, True)
    assert status.status.tolist() == ["ok", "ok", "failed", "failed", "failed"]
    assert "0 tiles kept, 2 background" in status.message["empty"]
    assert outputs(tmp_path / "out") == [
        *("bags/a.h5", "bags/b.h5"),
        *("thumbnails/a.png", "thumbnails/b.png", "thumbnails/empty.png"),
    ]
    bag = read_bag(tmp_path / "out/bags/a.h5", expected=pack.space)
    np.testing.assert_allclose(bag.features, pack.embed(np.stack(np.hsplit(tissue(1, 2), 2))), atol=1e-5)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/means.csv", index_col=0).loc["a"], bag.mean, atol=1e-6)


def test_repeat_redoes_only_what_changed(slides, pack, tmp_path, worked_on):
    def repeat(**options):
        worked_on.clear()
        embed(slides, out=tmp_path / "out", pack=pack.folder, **options)
        return worked_on

    assert repeat() == ["a", "b"]
    tables = [(tmp_path / "out" / name).read_bytes() for name in ("means.csv", "status.csv")]
    assert repeat() == []
    assert [(tmp_path / "out" / name).read_bytes() for name in ("means.csv", "status.csv")] == tables
    write_slide(slides / "b.svs", tissue(2, 2))
    assert repeat() == ["b"]
    (tmp_path / "out/bags/a.h5").unlink()
    assert repeat() == ["a"]
    assert repeat(mpp=2) == ["a", "b"]
    (tmp_path / "settings.yaml").write_text("histology: {max_gray_fraction: 0.5}")
    assert repeat(mpp=2, config=tmp_path / "settings.yaml") == ["a", "b"]
    assert not list((tmp_path / "out/.vbiopsy").rglob("*.h5"))


def test_slide_that_breaks_leaves_no_stale_bag(slides, pack, tmp_path, worked_on):
    embed(slides, out=tmp_path / "out", pack=pack.folder)
    (slides / "a.svs").write_bytes(b"")
    embed(slides, out=tmp_path / "out", pack=pack.folder)
    assert outputs(tmp_path / "out") == ["bags/b.h5", "thumbnails/b.png"]


def test_killed_run_leaves_no_lock_or_partial_bag_and_is_resumed(slides, pack, tmp_path, worked_on, monkeypatch):

    def killed_while_writing_b(path, bag, write=embed_jobs.write_bag):
        write(path, bag)
        if path.stem == "b":
            path.write_bytes(path.read_bytes()[:100])
            shutil.copytree(tmp_path / "out", tmp_path / "as killed")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(embed_jobs, "write_bag", killed_while_writing_b)
        with pytest.raises(KeyboardInterrupt):
            embed(slides, out=tmp_path / "out", pack=pack.folder)
    assert outputs(tmp_path / "as killed") == ["bags/a.h5", "thumbnails/a.png"]

    result = embed(slides, out=tmp_path / "as killed", pack=pack.folder)

    assert worked_on == ["a", "b", "b"]
    assert [len(read_bag(path).features) for path in result.bags.values()] == [2, 2]
    assert not list(result.folder.rglob(".partial-*"))


def test_cohort_gives_one_bag_for_each_patient(slides, pack, tmp_path, worked_on):
    write_geojson(tmp_path / "a.geojson", feature(ring(0, 0, 32, 32)))
    (slides / "c.svs").write_bytes(b"")
    rows = ["007,slides,,", "../x,slides/a.svs,a.geojson,1", "mri only,,,", "lost,gone.svs,,", "bad,slides,,many"]
    (tmp_path / "cohort.csv").write_text("\n".join(["patient,histology,roi,mpp", *rows]))

    result = embed(tmp_path / "cohort.csv", out=tmp_path / "out", pack=pack.folder)

    assert {name: len(read_bag(path).features) for name, path in result.bags.items()} == {"007": 4, "../x": 1}
    assert {path.parent for path in result.bags.values()} == {tmp_path / "out/bags"}
    assert {"thumbnails/007/a.png", "thumbnails/007/b.png"} < set(outputs(result.folder))
    assert [failure.split(":")[0] for failure in result.failures] == ["007", "lost", "bad"]


def test_tiles_give_one_bag_for_each_folder_and_results_inside_it_are_not_input(pack, tmp_path, worked_on):
    for name in "top.png", "x/1.png", "x/2.png", "y/1.png":
        write_tile(tmp_path / "tiles" / name, tissue(1, 1))
    for _ in range(2):
        result = embed(tmp_path / "tiles", out=tmp_path / "tiles/out", pack=pack.folder)
        names = {name: read_bag(path).tile_names for name, path in result.bags.items()}
        assert names == {"tiles": ("top",), "x": ("1", "2"), "y": ("1",)}


def test_slide_missing_from_the_roi_folder_fails_alone(slides, pack, tmp_path, worked_on):
    write_geojson(tmp_path / "rois/b.geojson", feature(ring(0, 0, 32, 32)))
    result = embed(slides, out=tmp_path / "out", pack=pack.folder, roi=tmp_path / "rois")
    assert [status.status for status in result.statuses] == ["failed", "ok"]


def test_missing_weights_are_one_error_before_any_work(slides, pack, tmp_path, worked_on):
    (tmp_path / "settings.yaml").write_text("histology: {extractor_weights: nowhere.pth}")
    with pytest.raises(InputError, match=r"nowhere\.pth does not exist"):
        embed(slides, out=tmp_path / "out", pack=pack.folder, config=tmp_path / "settings.yaml")
    assert not worked_on


@pytest.mark.parametrize(
    ("options", "cause"), [(("--mpp", "0"), "mpp is 0"), (("--roi", "gone.xml"), "does not exist")]
)
def test_bad_option_is_a_usage_error(options, cause, slides, pack, tmp_path):
    ran = vbiopsy("embed", slides, "--out", tmp_path / "out", "--pack", pack.folder, *options)
    assert (ran.status, cause in ran.output) == (2, True)
