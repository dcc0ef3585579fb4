import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from tests.support.cli import vbiopsy
from tests.support.indexes import TINY_TEXTURES, patterned, tiny_cnn, tiny_index, vector_space
from vbiopsy import InputError, Searcher, search_add
from vbiopsy.apps.explorer.similar import CaseFinder
from vbiopsy.apps.screening.markers import Marker, Markers
from vbiopsy.apps.search.index.magnification import Probes
from vbiopsy.histology.tiles import resize_tile, write_tile


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    return Searcher(tiny_index(tmp_path_factory.mktemp("search") / "index"))


def test_hits_are_of_the_querys_kind_one_a_slide(searcher):
    result = searcher.search(patterned("dots"), 10)

    assert sorted(hit.slide for hit in result.hits) == [f"s{n}" for n in range(6)]
    assert [str(vote) for vote in result.votes] == ["label: dots in 6 of 6 hits."]


def test_a_tile_is_found_when_the_query_is_turned(searcher):
    turned = np.rot90(patterned("stripes", 104), -1)
    best = searcher.search(turned).hits[0]

    assert (best.name, best.similarity) == ("s2_stripes_0", pytest.approx(1, abs=1e-5))
    assert searcher.extractor.embed(turned[None])[0] @ searcher.index.vectors[best.row] < 0.999


def test_with_its_mpp_a_tile_is_cut_from_a_wider_image(searcher):
    image = np.pad(patterned("dots", 100), ((20, 20), (50, 50), (0, 0)))

    assert searcher.search(image, mpp=1).hits[0].similarity == pytest.approx(1, abs=1e-5)
    assert searcher.search(image).hits[0].similarity < 0.99


def test_a_hit_as_the_next_query_never_finds_its_own_patient(searcher):
    assert {hit.patient for hit in searcher.search_row(0, 100, one_a_slide=False).hits} == {"p1", "p2"}


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((32, 32), np.uint8), {}, "give uint8"),
        (np.zeros((8, 99, 3), np.uint8), {}, "16 px or more"),
        (patterned("dots"), {"k": 0}, "k is 0"),
        (patterned("dots"), {"mpp": 0.25}, "covers 8 µm"),
        (patterned("dots"), {"mpp": float("nan")}, "mpp is nan"),
    ],
)
def test_bad_queries_are_refused(searcher, image, options, message):
    with pytest.raises(InputError, match=message):
        searcher.search(image, **options)


def field(seed, side, side_px=64):
    blobs = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2.5)
    return resize_tile(np.where(blobs[..., None] > 0, (90, 50, 140), (230, 170, 200)).astype(np.uint8), side_px)


@pytest.fixture(scope="module")
def of_fields(tmp_path_factory):
    """It knows no patients."""
    folder = tmp_path_factory.mktemp("fields")
    for seed in range(50):
        write_tile(folder / f"tiles/{'ab'[seed % 2]}/{seed}.png", field(seed, 64), synthetic=False)
    options = {"extractor": TINY_TEXTURES, "tile_um": 100, "tile_px": 64, "config": tiny_cnn(folder)}
    return Searcher(search_add(folder / "tiles", index=folder / "index", **options).folder)


@pytest.mark.parametrize("times", [3, 6, 12])
def test_a_field_many_times_too_wide_is_told_so_and_gets_no_votes(times, of_fields):
    image = field(99, 64 * times, 64 * times)
    result = of_fields.search(image)

    assert result.magnification.ratio == pytest.approx(times, rel=0.35)
    assert (result.votes, "no votes" in result.caution) == ((), True)
    assert of_fields.search(image, mpp=100 / 64).votes
    assert of_fields.search(field(99, 64)).votes


def test_the_explorer_says_that_a_patient_is_left_out_only_where_it_knows_them(searcher, of_fields):
    known, unknown = (CaseFinder(each.index.folder, "cpu", None).like_row(0, {}) for each in (searcher, of_fields))

    assert known.query.label.endswith("its own patient is left out")
    assert unknown.query.label.endswith("other cases may be the same patient's")


def test_a_folder_of_unusable_images_is_refused_with_one_reason(tmp_path):
    for number in range(9):
        write_tile(tmp_path / f"in/{number}.png", patterned("dots", number)[:20], synthetic=False)
    with pytest.raises(InputError, match=r"\(9 files\).*32×20 px.*--mpp") as refusal:
        search_add(tmp_path / "in", index=tmp_path / "index", extractor=TINY_TEXTURES, config=tiny_cnn(tmp_path))
    assert str(refusal.value).count("--mpp") == 1


def test_magnification_is_learned_from_the_indexs_own_tiles(of_fields):
    narrow, same, wide = (of_fields.search(field(99, side)).magnification for side in (36, 64, 112))

    assert [narrow.field_um, same.field_um, wide.field_um] == pytest.approx([56, 100, 175], rel=0.25)
    assert ("Zoom out" in str(narrow), same.matches, "Zoom in" in str(wide)) == (True, True, True)


def test_no_magnification_is_given_where_tiles_do_not_show_their_scale():
    rng = np.random.default_rng(0)
    probes = Probes(rng.normal(size=(100, 8)), rng.uniform(-1, 1, 100), np.arange(100) // 2)

    assert probes.estimate(patterned("dots"), vector_space(8), lambda tiles: np.ones((1, 8))) is None


def test_markers_of_the_hits_cohort_are_predicted(searcher, tmp_path):
    index, vectors = shutil.copytree(searcher.index.folder, tmp_path / "index"), searcher.index.vectors
    weights = 1000 * (vectors[0] - vectors.mean(axis=0))
    common = {"marker": "TP53", "positive": "mutated", "auroc": 0.8, "ppv": None, "threshold": 0.5}
    common |= {"weights": weights.tolist(), "intercept": -float(weights @ vectors.mean(axis=0))}
    markers = tuple(Marker(cohort=cohort, **common) for cohort in ("Dots", "stripes"))
    Markers(space=searcher.index.space, cohort_column="Label", markers=markers).write(tmp_path / "a/markers.json")
    Markers(space=vector_space(1024), markers=markers).write(tmp_path / "b/markers.json")

    assert "another feature space" in vbiopsy("search", "markers", tmp_path / "b", "--index", index).output
    assert vbiopsy("search", "markers", tmp_path / "a", "--index", index).status == 0
    calls = [Searcher(index).search(patterned(kind)).markers for kind in ("dots", "stripes", "plain")]
    assert [[(call.cohort, call.called) for call in each] for each in calls] == [
        [("Dots", True)],
        [("stripes", False)],
        [],
    ]


def test_the_query_command_filters_reports_and_goes_on_after_a_bad_image(searcher, tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(np.tile(patterned("dots"), (1, 2, 1))).save(tmp_path / "in/<b>photo.jpg")
    (tmp_path / "in/cut.png").write_bytes(b"\x89PNG")
    command = "search", "query", tmp_path / "in", "--index", searcher.index.folder, "--out", tmp_path / "out"

    ran = vbiopsy(*command, "--where", "Patient!=p0", "--where", "label=plain", "--all-tiles", "-k", 50)
    hits, page = pd.read_csv(tmp_path / "out/hits.csv"), (tmp_path / "out/report.html").read_text()

    assert (ran.status, "cut.png" in ran.output) == (1, True)
    assert (len(hits), set(hits["patient"]), set(hits["label"])) == (8, {"p1", "p2"}, {"plain"})
    assert (page.count("data:image/webp"), "<b>photo" in page) == (9, False)
    vbiopsy(*command[:-1], tmp_path / "again", "--config", tmp_path / "out/config.yaml")
    assert pd.read_csv(tmp_path / "again/hits.csv").equals(hits)
    assert "passes all the filters" in vbiopsy(*command, "--where", "slide=s0", "--where", "patient=p2").output
