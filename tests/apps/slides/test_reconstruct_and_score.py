import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.packs import tiny_pack
from tests.support.slides import feature, ring, tissue, write_geojson, write_slide
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import Bag, Origin, write_bag
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile
from vbiopsy.report.redrawn import RedrawnError

FEATURES = np.random.default_rng(0).normal(size=(5, 64)).astype(np.float32)
COLUMNS = [f"Feature_{number}" for number in range(64)]
TILES = np.stack([tissue(1, 1, seed=seed) for seed in range(3)])


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny", demonstration=True)


@pytest.fixture
def tiles(tmp_path):
    for name, tile in zip(("a/one", "b/one", "two"), TILES, strict=True):
        write_tile(tmp_path / f"tiles/{name}.png", tile, synthetic=False)
    (tmp_path / "tiles/broken.png").write_text("not a picture")
    return tmp_path / "tiles"


def test_each_row_of_a_table_is_drawn_under_its_own_name(pack, tmp_path):
    table = pd.DataFrame(FEATURES, pd.Index(["007", "../x", "<b>", "p", "P"], name="patient"), COLUMNS)
    table.loc["gap"] = [np.nan, *FEATURES[0, 1:]]
    table.assign(site="A")[["site", *sorted(COLUMNS)]].to_csv(tmp_path / "features.csv", sep=";", decimal=",")
    result = vbiopsy.reconstruct(tmp_path / "features.csv", out=tmp_path / "out", pack=pack.folder)
    assert result.failures == ("gap: 1 of its features are missing",)
    assert result.tiles["file"][0] == "tiles/007.png"
    assert len({file.name.lower() for file in (result.folder / "tiles").iterdir()}) == 5
    for file, expected in zip(result.tiles["file"], pack.reconstruct(FEATURES), strict=True):
        assert np.array_equal(read_tile(result.folder / file), expected)
        assert is_synthetic(result.folder / file)
    page = (result.folder / "report.html").read_text()
    assert "<b>" not in page
    assert "demonstration pack with no TCGA signatures" in page


def test_real_tiles_are_shown_beside_their_redrawing_and_a_broken_one_stops_nothing(pack, tiles):
    for _ in range(2):  # the second run must not take the first one's tiles for input
        ran = command("reconstruct", tiles, "--out", tiles / "out", "--pack", pack.folder)
    assert ran.status == 1
    assert "broken.png cannot be read" in ran.output
    table, real = pd.read_csv(tiles / "out/reconstruction.csv"), pack.embed(TILES)
    assert list(table["name"]) == ["a/one.png", "b/one.png", "two"]
    expected = np.abs(pack.embed(pack.reconstruct(real)) - real).mean(axis=1)
    np.testing.assert_allclose(table["feature_l1"], expected, rtol=1e-2)
    page = (tiles / "out/report.html").read_text()
    assert page.count('alt="real"') == page.count('alt="synthetic"') == 3


def test_the_distance_between_unrelated_tiles_is_the_mean_over_all_pairs():
    assert RedrawnError.of(np.ones(5), FEATURES).unrelated == pytest.approx(pdist(FEATURES, "cityblock").mean() / 64)
    assert RedrawnError.of(np.ones(1), FEATURES[:1]).unrelated is None


def test_a_slide_gives_its_mean_and_a_sample_of_its_tiles(pack, tmp_path):
    slide = write_slide(tmp_path / "s.svs", tissue(2, 3))
    result = vbiopsy.reconstruct(slide, out=tmp_path / "out", pack=pack.folder, max_tiles=2)
    assert list(result.tiles["name"]) == ["s_mean", "s_1", "s_6"]
    assert list(result.tiles["feature_l1"].notna()) == [False, True, True]


def test_bags_are_drawn_and_scored_without_the_extractor(pack, tmp_path):
    bare = shutil.copytree(pack.folder, tmp_path / "bare")
    (bare / "extractor.safetensors").write_text("no weights")
    centers = np.array([(50.0 + 100 * number, 50) for number in range(5)])
    write_bag(tmp_path / "bags/placed.h5", Bag(FEATURES, pack.space, centers, (Origin(name="s", n_tiles=5),)))
    write_bag(tmp_path / "bags/loose.h5", Bag(FEATURES[:2], pack.space))
    write_bag(tmp_path / "bags/other.h5", Bag(FEATURES, pack.space.model_copy(update={"tile_um": 64})))
    assert len(vbiopsy.reconstruct(tmp_path / "bags", out=tmp_path / "drawn", pack=bare).tiles) == 6 + 3
    result = vbiopsy.score(tmp_path / "bags", out=tmp_path / "out", pack=bare, heatmaps=["stroma"])
    assert "tile_um is 64.0, not 32.0" in result.failures[0]
    np.testing.assert_allclose(result.scores.loc["placed"], pack.scorers.score_bag(FEATURES).scores)
    of_means = pd.read_csv(result.folder / "mean_vector_scores.csv", index_col=0)
    np.testing.assert_allclose(of_means.loc[["placed"]], pack.score(FEATURES.mean(0, keepdims=True)), atol=1e-6)
    assert [path.parent.name for path in result.folder.glob("heatmaps/*/stroma.png")] == ["placed"]


def test_tiles_and_the_table_of_their_features_get_the_same_scores(pack, tiles, tmp_path):
    expected = pack.score(pack.embed(TILES))
    pd.DataFrame(pack.embed(TILES), pd.Index(list("abc"), name="id"), COLUMNS).to_csv(tmp_path / "features.csv")
    for source, status in (tiles, 1), (tmp_path / "features.csv", 0):
        assert command("score", source, "--out", tmp_path / "out", "--pack", pack.folder).status == status
        np.testing.assert_allclose(pd.read_csv(tmp_path / "out/scores.csv", index_col=0), expected, atol=1e-5)


def test_a_heat_map_holds_the_attention_of_the_annotated_tiles(pack, tmp_path):
    image = tissue(2, 3)
    write_slide(tmp_path / "slides/s.svs", image)
    write_geojson(tmp_path / "roi/s.geojson", feature(ring(32, 0, 96, 32)))
    (tmp_path / "slides/damaged.svs").write_text("not a slide")
    result = vbiopsy.score(
        tmp_path / "slides", out=tmp_path / "out", pack=pack.folder, roi=tmp_path / "roi", heatmaps=["grade"]
    )
    assert (list(result.scores.index), len(result.failures)) == (["s"], 1)
    table = pd.read_csv(result.folder / "heatmaps/s/tiles.csv")
    assert table[["x_px", "y_px"]].to_numpy().tolist() == [[48, 16], [80, 16]]
    expected = pack.scorers.score_bag(pack.embed(np.stack([image[:32, 32:64], image[:32, 64:]])))
    np.testing.assert_allclose(table["grade attention"], expected.attention[:, 0], atol=1e-4)
    np.testing.assert_allclose(table["grade score"], expected.tile_scores[:, 0], atol=1e-4)
    assert (result.folder / "heatmaps/s/grade.png").exists()


@pytest.mark.parametrize("workflow", [vbiopsy.reconstruct, vbiopsy.score])
def test_bad_input_is_refused_and_earlier_results_stay(pack, tiles, tmp_path, workflow):
    report = workflow(tiles, out=tmp_path / "out", pack=pack.folder).folder / "report.html"
    table = pd.DataFrame(FEATURES, pd.Index(list("abcde"), name="patient"), COLUMNS)
    table.iloc[:, :10].to_csv(tmp_path / "narrow.csv")
    table.mask(np.eye(5, 64, dtype=bool)).to_csv(tmp_path / "gaps.csv")
    (tmp_path / "bad.h5").write_text("not a bag")
    for name, message in {
        "narrow.csv": "has 10 columns of numbers, but the pack tiny takes 64",
        "gaps.csv": "nothing in .* can be used",
        "bad.h5": "cannot be read as a bag",
        "absent": "does not exist",
    }.items():
        with pytest.raises(InputError, match=message):
            workflow(tmp_path / name, out=tmp_path / "out", pack=pack.folder)
        assert report.exists()


def test_a_table_that_another_pack_made_is_refused(pack, tiles, tmp_path):
    other = shutil.copytree(pack.folder, tmp_path / "other")
    pack.manifest.model_copy(update={"space": pack.space.model_copy(update={"tile_um": 64})}).write(other / "pack.json")
    made = vbiopsy.embed(tiles, out=tmp_path / "embedded", pack=other).folder
    with pytest.raises(InputError, match=r"tile_um is 64\.0, not 32\.0"):
        vbiopsy.score(made / "means.csv", out=tmp_path / "out", pack=pack.folder)


def test_score_names_the_remedy_for_a_misspelt_heat_map_and_for_a_pack_without_scorers(pack, tiles, tmp_path):
    with pytest.raises(InputError, match="no score 'grad'; it has, for example, grade"):
        vbiopsy.score(tiles, out=tmp_path / "out", pack=pack.folder, heatmaps=["grad"])
    with pytest.raises(InputError, match="vbiopsy train scorers"):
        vbiopsy.score(tiles, out=tmp_path / "out", pack=tiny_pack(tmp_path / "bare", scorers=False).folder)
