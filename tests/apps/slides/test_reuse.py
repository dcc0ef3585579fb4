"""No tile is embedded twice across commands, and a killed command goes on from its last slide."""

import os
import shutil
from contextlib import contextmanager
from unittest import mock

import numpy as np
import openslide
import pandas as pd
import pytest

import vbiopsy
from tests.support.packs import tiny_pack
from tests.support.slides import GLASS, feature, ring, tissue, write_geojson, write_slide
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.slides import embed as embed_command
from vbiopsy.apps.study.run import histology_stage
from vbiopsy.histology import sampling
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.slide import Slide
from vbiopsy.inputs.cohort import read_cohort
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.report.tumor import sampling_methods
from vbiopsy.runs.executors.outcome import attempt
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.results import Results
from vbiopsy.stats.nearest import unit


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture(autouse=True)
def embedded(monkeypatch, tmp_path):
    """Runs jobs in this process with a home of their own, and lists the tiles that are embedded."""
    tiles = []
    embed = Extractor.embed

    def listing(self, batch, **options):
        tiles.extend(tile.tobytes() for tile in batch)
        return embed(self, batch, **options)

    def run_each(work, jobs, *_, **__):
        return [(job, attempt(work, job)) for job in jobs]

    monkeypatch.setenv("VBIOPSY_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(Extractor, "embed", listing)
    monkeypatch.setattr(embed_command, "run_each", run_each)
    monkeypatch.setattr(histology_stage, "run_each", run_each)
    return tiles


@pytest.fixture
def slides(tmp_path):
    for seed, name in enumerate(["Miller", "Ngata", "Okoye"]):
        write_slide(tmp_path / f"slides/{name}.svs", tissue(2, 3, seed=seed))
    return tmp_path / "slides"


def tiles_of(image):
    return np.stack([tile for row in np.vsplit(image, len(image) // 32) for tile in np.hsplit(row, row.shape[1] // 32)])


def score(path, pack, out, **options):
    return vbiopsy.score(path, pack=pack.folder, no_heatmaps=True, out=out, **options)


def test_a_study_embeds_a_sample_then_embed_the_rest_and_no_command_more(pack, tmp_path, embedded, monkeypatch):
    monkeypatch.setattr(sampling, "reference_distance", lambda _: 1e3)
    image = tissue(20, 20)
    expected = pack.embed(tiles_of(image))
    slide = write_slide(tmp_path / "a.svs", image)
    roi = write_geojson(tmp_path / "a.geojson", feature(ring(0, 0, 640, 608)))
    (tmp_path / "cohort.csv").write_text("patient,histology,roi\n1,a.svs,a.geojson\n")
    cohort = read_cohort(tmp_path / "cohort.csv", needs_mri=False)

    def study(out):
        with ResultsFolder(tmp_path / out, "run") as folder:
            return histology_stage.embed_targets(cohort, folder, vbiopsy.Config(), pack.folder)

    embedded.clear()
    first = study("study")
    assert len(embedded) == 256
    assert "On 1 slide, " in sampling_methods(first.sampled_slides(), 0.0175)
    assert "256 of 380" in sampling_methods(first.sampled_slides(), 0.0175)
    assert np.abs(first.samples(["1"])["1"][:, None] - expected).max(axis=2).min(axis=1).max() < 1e-5
    bags = vbiopsy.embed(slide, roi=roi, pack=pack.folder, out=tmp_path / "bags").bags
    np.testing.assert_allclose(read_bag(bags["a"]).features, expected[:380], atol=1e-5)
    assert len(embedded) == 380
    shutil.rmtree(tmp_path / "study/.vbiopsy/cache/tiles")
    score(slide, pack, tmp_path / "scores")
    vbiopsy.reconstruct(slide, pack=pack.folder, max_tiles=0, out=tmp_path / "drawn")
    pd.testing.assert_frame_equal(study("again").means(["1"]), first.means(["1"]), check_exact=True)
    assert len(embedded) == len(set(embedded)) == 400


def test_each_slide_of_a_patients_bag_is_found_in_it_and_is_on_the_disk_once(pack, slides, tmp_path, embedded):
    (tmp_path / "cohort.csv").write_text("patient,histology\n1,slides\n")
    vbiopsy.embed(tmp_path / "cohort.csv", pack=pack.folder, out=tmp_path / "bags")
    assert not any(np.load(file)["features"].size for file in tmp_path.glob("bags/.vbiopsy/cache/tiles/*"))
    embedded.clear()
    scores = score(slides, pack, None).scores
    assert not embedded
    expected = pack.scorers.score_bag(pack.embed(tiles_of(tissue(2, 3, seed=2)))).scores
    np.testing.assert_allclose(scores.loc["Okoye"], expected, atol=1e-5)


def test_an_index_takes_the_features_that_another_command_made(pack, slides, tmp_path, embedded):
    bags = vbiopsy.embed(slides, pack=pack.folder, out=tmp_path / "bags").bags
    made = set(embedded)
    embedded.clear()
    vbiopsy.search_add(slides, index=tmp_path / "index", pack=pack.folder)
    assert not made & set(embedded)
    features = np.concatenate([read_bag(file).features for file in bags.values()])
    np.testing.assert_allclose(Index(tmp_path / "index").vectors, unit(features), atol=1e-3)


def test_features_lie_only_in_the_results_folder_and_go_with_it(pack, slides, tmp_path, embedded):
    before = set(tmp_path.rglob("*"))
    vbiopsy.embed(slides, pack=pack.folder, out=tmp_path / "out")
    new = {path.relative_to(tmp_path).parts[0] for path in set(tmp_path.rglob("*")) - before}
    notes = list(tmp_path.glob("home/embedded/*/*"))
    assert new == {"out", "home"}
    assert {note.read_text() for note in notes} == {str(tmp_path / "out")}
    assert not any("Miller" in str(note) for note in notes)
    shutil.rmtree(tmp_path / "out")
    embedded.clear()
    in_memory = score(slides, pack, None)
    assert len(embedded) == 18
    assert not any(note.exists() for note in notes)
    assert not any("cache" in name for name in in_memory.files.contents)


@pytest.mark.parametrize("fault", ["slide", "bag", "note", "scale", "home"])
def test_what_changed_or_is_damaged_is_embedded_again(pack, slides, tmp_path, embedded, fault):
    slide = slides / "Miller.svs"
    if fault == "home":
        (tmp_path / "home").write_text("not a folder")
    bag = vbiopsy.embed(slide, pack=pack.folder, out=tmp_path / "bags").bags["Miller"]
    if fault == "slide":
        write_slide(slide, tissue(2, 3, seed=9))
    elif fault == "bag":
        shutil.copy(vbiopsy.embed(slides / "Ngata.svs", pack=pack.folder, out=tmp_path / "b").bags["Ngata"], bag)
    elif fault == "note":
        (file,) = tmp_path.glob("bags/.vbiopsy/cache/tiles/*")
        file.write_bytes(file.read_bytes()[:200])
    embedded.clear()
    assert not score(slide, pack, tmp_path / "scores", mpp=2 if fault == "scale" else None).failures
    assert len(embedded) == (24 if fault == "scale" else 6)


def test_stricter_filters_apply_to_tiles_that_are_known(pack, slides, tmp_path):
    score(slides, pack, tmp_path / "first")
    with pytest.raises(ValueError, match="0 tiles kept, 6 blurred"):
        score(slides, pack, tmp_path / "second", config=vbiopsy.Config(histology={"min_sharpness": 1e9}))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".vbiopsy" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("command", "options"), [("score", {"heatmaps": ["grade"]}), ("reconstruct", {"max_tiles": 2})]
)
def test_a_killed_command_goes_on_from_its_last_slide(pack, slides, tmp_path, monkeypatch, command, options):
    (slides / "Nomura.svs").write_bytes(b"II*\0")
    read = []

    def reading(self, name, part=Specimens.read):
        read.append(name)
        if name == "Okoye" and not (tmp_path / "killed").exists():
            shutil.copytree(tmp_path / "whole", tmp_path / "killed")  # all that a kill here would leave
        return part(self, name)

    def run(out, **named):
        read.clear()
        getattr(vbiopsy, command)(slides, out=tmp_path / out, **options, **named)
        return contents(tmp_path / out)

    monkeypatch.setattr(Specimens, "read", reading)
    whole = run("whole", pack=pack.folder)
    assert "report.html" not in contents(tmp_path / "killed")
    shutil.copytree(tmp_path / "killed", tmp_path / "changed")

    resumed = run("killed")

    assert read == ["Nomura", "Okoye"]
    assert not (tmp_path / "killed/.vbiopsy/cache" / command).exists()
    assert resumed | {"config.yaml": b""} == whole | {"config.yaml": b""}
    write_slide(slides / "Miller.svs", tissue(1, 2))
    run("changed")
    assert read == ["Miller", "Nomura", "Okoye"]


@contextmanager
def outage(wanted):
    """Reads at the level-0 positions that are `wanted` fail, as when a network drive falters."""
    read_region = openslide.OpenSlide.read_region

    def failing(self, location, *others):
        if wanted(location):
            raise openslide.OpenSlideError("Input/output error")
        return read_region(self, location, *others)

    with mock.patch.object(openslide.OpenSlide, "read_region", failing):
        yield


def last_tile(location):
    return location[0] > 48 and location[1] > 16


def test_a_repeat_of_embed_gains_the_tiles_that_could_not_be_read(pack, slides, tmp_path, embedded):
    def n_tiles():
        bags = vbiopsy.embed(slides / "Miller.svs", pack=pack.folder, out=tmp_path / "bags").bags
        return len(read_bag(bags["Miller"]).features)

    with outage(last_tile):
        assert n_tiles() == 5
    embedded.clear()
    assert n_tiles() == 6
    assert len(embedded) == 1


@pytest.mark.parametrize("lost", ["tile", "slide"])
def test_a_repeat_of_a_study_gains_what_could_not_be_read_and_fits_anew(pack, slides, tmp_path, lost):
    for slide in slides.iterdir():
        write_geojson(tmp_path / f"roi/{slide.stem}.geojson", feature(ring(0, 0, 96, 64)))
    (tmp_path / "cohort.csv").write_text("patient,histology,roi\n1,slides,roi\n")
    cohort = read_cohort(tmp_path / "cohort.csv", needs_mri=False)

    def study():
        with ResultsFolder(tmp_path / "study", "run") as folder:
            targets = histology_stage.embed_targets(cohort, folder, vbiopsy.Config(), pack.folder)
            return targets.means(["1"]).loc["1"], targets.keys(["1"])

    def opening(slide):
        if slide.path.stem == "Ngata":
            raise OSError("Input/output error")
        return openslide.OpenSlide(slide.path)

    with outage(last_tile) if lost == "tile" else mock.patch.object(Slide, "_open", opening):
        partial_mean, partial_keys = study()
        assert study()[1] == partial_keys
    mean, keys = study()

    expected = pack.embed(np.concatenate([tiles_of(tissue(2, 3, seed=seed)) for seed in range(3)])).mean(axis=0)
    np.testing.assert_allclose(mean, expected, atol=1e-5)
    assert not np.allclose(partial_mean, expected, atol=1e-5)
    assert keys != partial_keys


def test_a_killed_command_reads_again_what_it_could_not_read_whole(pack, slides, tmp_path):
    killed_at_the_end = mock.patch.object(Results, "finish", side_effect=KeyboardInterrupt)
    with outage(last_tile), killed_at_the_end, pytest.raises(KeyboardInterrupt):
        score(slides, pack, tmp_path / "killed")

    resumed = score(slides, pack, tmp_path / "killed").scores

    pd.testing.assert_frame_equal(resumed, score(slides, pack, tmp_path / "whole").scores)


@pytest.mark.parametrize("keeps_size_and_time", [False, True])
def test_a_slide_that_is_replaced_while_it_is_read_never_gets_the_old_features(
    pack, slides, tmp_path, keeps_size_and_time
):
    slide, new = slides / "Miller.svs", tissue(2, 3, seed=9)
    replacement = write_slide(tmp_path / "new.svs", new)
    if keeps_size_and_time:
        for file in slide, replacement:
            os.truncate(file, 2**16)
            os.utime(file, (0, 0))

    def replacing(self, tiles, embed=Extractor.embed, **options):
        replacement.replace(slide)
        return embed(self, tiles, **options)

    def embed():
        return vbiopsy.embed(slide, pack=pack.folder, out=tmp_path / "bags")

    with mock.patch.object(Extractor, "embed", replacing):
        failures = embed().failures

    if not keeps_size_and_time:
        assert failures == ("Miller: Miller.svs changed or went missing while it was being read; repeat the command",)
    np.testing.assert_allclose(read_bag(embed().bags["Miller"]).features, pack.embed(tiles_of(new)), atol=1e-5)


def test_a_blank_slide_among_a_patients_others_is_not_read_again(pack, slides, tmp_path):
    write_slide(slides / "blank.svs", np.full((64, 96, 3), GLASS, np.uint8))
    (tmp_path / "cohort.csv").write_text("patient,histology\n1,slides\n")
    first = vbiopsy.embed(tmp_path / "cohort.csv", pack=pack.folder, out=tmp_path / "bags")

    with mock.patch.object(embed_command, "make_bag") as make_bag:
        again = vbiopsy.embed(tmp_path / "cohort.csv", pack=pack.folder, out=tmp_path / "bags")

    make_bag.assert_not_called()
    assert "blank.svs gives no tiles" in first.failures[0]
    assert again.failures == first.failures
