"""`auto` in place of an annotation, with a tiny pack whose tumor is purple and whose stroma is pink."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.geometry import shape

import vbiopsy
from tests.support.commons import dicom_slide
from tests.support.packs import tiny_pack
from tests.support.slides import GLASS, PINK, PURPLE, damage_tiles, painted, write_slide
from vbiopsy.apps.slides import embed as embed_command
from vbiopsy.apps.study.run import histology_stage
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.inputs.cohort import read_cohort
from vbiopsy.inputs.tile_collection import find_images, read_tiles
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import find_pack, read_manifest
from vbiopsy.packs.tumor import find_tumor_score
from vbiopsy.runs.executors.outcome import attempt
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.scoring.ridge import linear_network
from vbiopsy.scoring.scorers import Scorers, save_scorers
from vbiopsy.scoring.targets import Target

# A ring of tumor around stroma, and one more tile that meets it at a corner.
PLAN = ["TTTs.", "TsTs.", "TTTs.", "sssT."]


def slide_of(path, rows):
    colors = {"T": PURPLE, "s": PINK, ".": GLASS}
    return write_slide(path, painted([[colors[letter] for letter in row] for row in rows]))


def centers_of(rows, letters="T"):
    return [[32 * x + 16, 32 * y + 16] for y, row in enumerate(rows) for x, each in enumerate(row) if each in letters]


def teach(pack, tumor, other):
    ends = pack.embed(np.stack([painted([[other]]), painted([[tumor]])])).astype(float)
    axis = (ends[1] - ends[0]) / np.square(ends[1] - ends[0]).sum()
    target = Target(name="tumor", classes=("other", "tumor"))
    # Its probabilities are 0.88 and 0.12.
    network = linear_network((target,), axis[None], ends.mean(axis=0), np.array([[0.0], [4.0]]), np.zeros(2))
    save_scorers(Scorers([network]), pack.folder / "tumor")


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    made = tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")
    teach(made, PURPLE, PINK)
    return made


@pytest.fixture(scope="module")
def plain_pack(tmp_path_factory):
    """It has no tumor scorer, and tiles twice as wide."""
    folder = tiny_pack(tmp_path_factory.mktemp("packs") / "plain", name="plain").folder
    manifest = read_manifest(folder)
    manifest.model_copy(update={"space": manifest.space.model_copy(update={"tile_um": 64})}).write(folder / "pack.json")
    return folder


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """Runs jobs in this process, and lists the size of each batch of tiles that is embedded."""
    sizes = []
    embed = Extractor.embed

    def counting(self, tiles, **options):
        sizes.append(len(tiles))
        return embed(self, tiles, **options)

    def run_each(work, jobs, *_, **__):
        return [(job, attempt(work, job)) for job in jobs]

    monkeypatch.setattr(Extractor, "embed", counting)
    monkeypatch.setattr(embed_command, "run_each", run_each)
    monkeypatch.setattr(histology_stage, "run_each", run_each)
    return sizes


def settings(**histology):
    return vbiopsy.Config(histology=histology)


def test_only_tumor_is_kept_and_each_tile_of_tissue_is_embedded_once(pack, tmp_path, embedded):
    result = vbiopsy.embed(slide_of(tmp_path / "a.svs", PLAN), roi="auto", pack=pack.folder, out=tmp_path / "out")
    assert read_bag(result.bags["a"]).centers_px.tolist() == centers_of(PLAN)
    assert sum(embedded) == len(centers_of(PLAN, "Ts"))
    assert "9 tiles kept, 4 background, 7 not tumor" in result.statuses[0].message
    thumbnail = read_tile(tmp_path / "out/thumbnails/a.png")
    assert tuple(thumbnail[16, 16]) == PURPLE
    assert (thumbnail[48, 48] > PINK).all()


@pytest.mark.parametrize("corner", [(0, 0), (20, 10)])
def test_the_outline_is_measured_as_qupath_does_and_gives_the_same_bag(pack, tmp_path, monkeypatch, corner):
    bounds = dict(zip(("bounds-x", "bounds-y"), corner, strict=True))
    monkeypatch.setattr(Slide, "_number", lambda _, name, read=Slide._number: bounds.get(name) or read(_, name))
    for folder, rows in ("one", PLAN), ("two", PLAN[::-1]):
        slide_of(tmp_path / "slides" / folder / "scan.svs", rows)
    chosen = vbiopsy.embed(tmp_path / "slides", roi="auto", pack=pack.folder, out=tmp_path / "chosen")
    again = vbiopsy.embed(tmp_path / "slides", roi=chosen.folder / "annotations", pack=pack.folder, out=tmp_path / "b")

    assert len(again.bags) == 2
    for name, file in chosen.bags.items():
        first, second = read_bag(file), read_bag(again.bags[name])
        assert first.centers_px.tolist() == second.centers_px.tolist()
        np.testing.assert_allclose(first.features, second.features, atol=1e-5)
    written = json.loads((chosen.folder / "annotations/one/scan.geojson").read_bytes())
    assert written["type"] == "FeatureCollection"
    for feature in written["features"]:
        assert shape(feature["geometry"]).is_valid
        assert feature["properties"]["objectType"] == "annotation"
        assert feature["properties"]["classification"]["name"] == "Tumor"
    squares = [shapely.box(x - 16, y - 16, x + 16, y + 16) for x, y in np.array(centers_of(PLAN)) - corner]
    outlined = shapely.union_all([shape(feature["geometry"]) for feature in written["features"]])
    assert outlined.equals(shapely.union_all(squares))

    vbiopsy.score(chosen.bags["one/scan.svs"], pack=pack.folder, heatmaps=["grade"], out=tmp_path / "scored")
    (maps,) = (tmp_path / "scored/heatmaps").iterdir()
    tiles = json.loads((maps / "tiles.geojson").read_bytes())["features"]
    assert all(shape(tile["geometry"]).equals(square) for tile, square in zip(tiles, squares, strict=True))
    assert {tile["properties"]["objectType"] for tile in tiles} == {"tile"}
    measured = pd.DataFrame([tile["properties"]["measurements"] for tile in tiles])
    pd.testing.assert_frame_equal(measured, pd.read_csv(maps / "tiles.csv").iloc[:, 2:], rtol=1e-4)


def test_a_slide_without_tumor_fails_alone_and_is_shown(pack, tmp_path):
    slide_of(tmp_path / "slides/a.svs", PLAN)
    slide_of(tmp_path / "slides/benign.svs", ["ss."])
    result = vbiopsy.score(tmp_path / "slides", roi="auto", pack=pack.folder, no_heatmaps=True, out=tmp_path / "out")
    assert list(result.scores.index) == ["a"]
    (failure,) = result.failures
    assert "finds no tumor in benign.svs" in failure
    assert "histology.roi_threshold" in failure
    assert [file.name for file in (result.folder / "annotations").iterdir()] == ["a.geojson"]
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert page.count('alt="Tiles chosen as tumor"') == 2
    assert page.count("No tumor was found") == 1


def test_a_dicom_slide_is_named_by_its_folder_and_a_coarse_level_is_noted(pack, tmp_path):
    needed_mpp = pack.space.tile_um / pack.space.tile_px
    for name, color in ("benign-DX1", PINK), ("tumor-DX1", PURPLE):
        (tmp_path / "slides" / name).mkdir(parents=True)
        level = dicom_slide(painted([[color] * 2] * 2))[0]
        level.save_as(tmp_path / "slides" / name / "e1a59cad.dcm", enforce_file_format=True)
    for times in 1, 2:
        out = tmp_path / f"out-{times}"
        result = vbiopsy.embed(tmp_path / "slides", roi="auto", mpp=times * needed_mpp, pack=pack.folder, out=out)
        benign, tumor = (status.message for status in result.statuses)
        assert "finds no tumor in benign-DX1 (" in benign
        assert ("enlarged 2.0 times" in tumor) if times == 2 else ("enlarged" not in tumor)


def test_stray_tiles_are_no_tumor_but_a_small_patch_is(pack, tmp_path):
    # Tiles of 64 µm: 49 of them cover 0.2 mm², and are 8% of the slide.
    folder = shutil.copytree(pack.folder, tmp_path / "wide")
    manifest = read_manifest(folder)
    manifest.model_copy(update={"space": pack.space.model_copy(update={"tile_um": 64})}).write(folder / "pack.json")
    slide_of(tmp_path / "slides/patch.svs", ["T" * 7 + "s" * 18] * 7 + ["s" * 25] * 18)
    slide_of(tmp_path / "slides/stray.svs", ["Tss" * 7 + "ssss", "s" * 25] * 7 + ["s" * 25] * 11)
    result = vbiopsy.embed(tmp_path / "slides", roi="auto", mpp=2, pack=folder, out=tmp_path / "out")
    assert len(read_bag(result.bags["patch"]).features) == 49
    assert "few and scattered: 49 of 625" in result.failures[0]


def test_a_bag_of_a_whole_slide_and_a_folder_of_tiles_are_narrowed(pack, tmp_path, embedded):
    whole = vbiopsy.embed(slide_of(tmp_path / "a.svs", PLAN), pack=pack.folder, out=tmp_path / "whole")
    embedded.clear()
    narrowed = vbiopsy.embed(whole.bags["a"], roi="auto", pack=pack.folder, out=tmp_path / "narrowed")
    bag = read_bag(narrowed.bags["a"])
    assert (bag.centers_px.tolist(), bag.origins[0].region, embedded) == (centers_of(PLAN), "annotation", [])
    assert (narrowed.folder / "annotations/a.geojson").is_file()

    for name, color in {"1": PINK, "2": PURPLE}.items():
        write_tile(tmp_path / f"tiles/{name}.png", painted([[color]]), synthetic=False)
    scored = vbiopsy.score(tmp_path / "tiles", roi="auto", pack=pack.folder, out=tmp_path / "scored")
    assert (list(scored.scores.index), scored.failures) == (["2"], ())


def test_a_repeat_of_embed_redoes_a_slide_only_if_the_choice_could_change(pack, tmp_path, embedded):
    own = vbiopsy.load_pack(shutil.copytree(pack.folder, tmp_path / "pack"))
    slide_of(tmp_path / "slides/a.svs", PLAN)
    slide_of(tmp_path / "slides/benign.svs", ["ss."])

    def repeat(**histology):
        embedded.clear()
        config = settings(**histology)
        return vbiopsy.embed(tmp_path / "slides", roi="auto", pack=own.folder, config=config, out=tmp_path / "out")

    repeat()
    assert (len(repeat().failures), embedded) == (1, [])
    teach(own, PINK, PURPLE)
    assert read_bag(repeat().bags["a"]).centers_px.tolist() == centers_of(PLAN, "s")
    assert not repeat(roi_threshold=0.9).bags
    assert not list(tmp_path.glob("out/annotations/*"))


def test_a_study_learns_from_the_chosen_tiles_and_keeps_its_choices(pack, tmp_path, embedded):
    own = vbiopsy.load_pack(shutil.copytree(pack.folder, tmp_path / "pack"))
    slide_of(tmp_path / "p1/tumor.svs", PLAN)
    slide_of(tmp_path / "p1/margin.svs", ["ss"])
    slide_of(tmp_path / "p2/margin.svs", ["sss"])
    (tmp_path / "cohort.csv").write_text("patient,histology,roi\n1,p1,auto\n2,p2, Auto \n")
    cohort = read_cohort(tmp_path / "cohort.csv", needs_mri=False)
    purple, pink = pack.embed(np.stack([painted([[PURPLE]]), painted([[PINK]])]))

    def targets():
        embedded.clear()
        with ResultsFolder(tmp_path / "out", "run") as folder:
            return histology_stage.embed_targets(cohort, folder, vbiopsy.Config(), own.folder)

    first = targets()
    np.testing.assert_allclose(first.means(["1"]).iloc[0], purple, atol=1e-5)
    assert list(first.entries) == ["1"]
    assert "finds no tumor in margin.svs" in first.failed["2"].message
    assert [choice.outline for choice in first.choices] == [None, "annotations/1/tumor.geojson", None]
    assert (targets(), embedded) == (first, [])
    assert all((tmp_path / "out" / name).is_file() for choice in first.choices for name in choice.files)
    teach(own, PINK, PURPLE)
    np.testing.assert_allclose(targets().means(["1", "2"]), [pink, pink], atol=1e-5)


def test_a_pack_that_cannot_tell_tumor_is_refused_and_another_can_choose_for_it(pack, plain_pack, tmp_path):
    slide = slide_of(tmp_path / "a.svs", ["ssTT", "ssTT"])
    with pytest.raises(InputError, match=r"the pack plain has no score that tells tumor.*histology\.roi_pack"):
        vbiopsy.embed(slide, roi="auto", pack=plain_pack, out=tmp_path / "out")
    config = settings(roi_pack=str(pack.folder))
    result = vbiopsy.embed(slide, roi="auto", pack=plain_pack, config=config, out=tmp_path / "out")
    bag = read_bag(result.bags["a"])
    assert (bag.space.tile_um, bag.centers_px.tolist()) == (64, [[96, 32]])
    assert str(pack.folder) not in (result.folder / "config.yaml").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="another feature space"):
        vbiopsy.score(result.bags["a"], roi="auto", pack=plain_pack, config=config, out=tmp_path / "scored")


def test_any_probability_of_a_pack_can_be_named_to_choose(pack, tmp_path):
    grades = pack.score(pack.embed(np.stack([painted([[PURPLE]]), painted([[PINK]])])))["grade"]
    config = settings(roi_score="grade", roi_threshold=float(grades.mean()))
    slide = slide_of(tmp_path / "a.svs", PLAN)
    result = vbiopsy.embed(slide, roi="auto", pack=pack.folder, config=config, out=tmp_path / "out")
    assert read_bag(result.bags["a"]).centers_px.tolist() == centers_of(PLAN, "Ts"[grades.argmax()])
    with pytest.raises(InputError, match="'stroma', which is no probability"):
        find_tumor_score(pack.folder, HistologySettings(roi_score="stroma"))


def test_commands_that_cut_their_own_tiles_cut_them_from_the_chosen_tumor(pack, tmp_path):
    found = find_images(slide_of(tmp_path / "a.svs", ["sT", "s."]))
    cutting = Cutting(tile_px=16, tile_um=16, roi="auto")
    read = read_tiles(found, cutting, HistologySettings(roi_pack=str(pack.folder)), tumor_only=True)
    assert [place.square for place in read.places] == [(32, 0, 16), (48, 0, 16), (32, 16, 16), (48, 16, 16)]


@pytest.mark.parametrize("name", ["pancancer", "starter"])
def test_a_copy_of_a_bundled_pack_from_before_its_tumor_scorer_is_still_that_pack(name, tmp_path):
    copy = shutil.copytree(find_pack(name), tmp_path / "copy", ignore=shutil.ignore_patterns("tumor"))
    assert pack_digest(copy) == pack_digest(name)
    assert find_tumor_score(copy, HistologySettings()).scorers == find_pack(name) / "tumor"


def test_pancancer_chooses_for_a_published_pack_with_its_own_extractor(plain_pack, tmp_path):
    folder = shutil.copytree(plain_pack, tmp_path / "published")
    read_manifest(folder).model_copy(update={"name": "histoxgan-ctranspath"}).write(folder / "pack.json")
    score = find_tumor_score(folder, HistologySettings(extractor_weights=tmp_path / "ctranspath.pth"))
    assert (score.pack, score.extractor_weights) == ("pancancer", None)


def test_pancancer_keeps_real_breast_carcinoma_of_patients_that_it_never_saw(shared, tmp_path):
    def field(patient):
        (file,) = (shared / "data/tiles-tcga-brca" / patient).iterdir()
        return read_tile(file)[100:356, 100:356]

    # By their authors' counts, over 85% of the cells in the first three fields are tumor, and none in the others.
    tumor = [field(patient) for patient in ("TCGA-A8-A08C", "TCGA-A8-A08J", "TCGA-A8-A09E")]
    stroma = [field(patient) for patient in ("TCGA-AC-A23E", "TCGA-AC-A2BK", "TCGA-S3-A6ZG")]
    tinted_glass = np.full((256, 256, 3), (240, 220, 232), np.uint8)
    slide = write_slide(tmp_path / "a.svs", np.hstack([*tumor, *stroma, tinted_glass]), mpp=0.5, tile=256)
    result = vbiopsy.embed(slide, roi="auto", pack="pancancer", out=tmp_path / "out")
    assert read_bag(result.bags["a"]).centers_px[:, 0].tolist() == [128, 384, 640]
    assert "4 not tumor" in result.statuses[0].message


def test_a_slide_whose_tumor_cannot_be_read_is_not_said_to_have_none(pack, tmp_path):
    slide = slide_of(tmp_path / "a.svs", ["Tss", "sss"])
    damage_tiles(slide, [0])

    (failure,) = vbiopsy.embed(slide, roi="auto", pack=pack.folder, out=tmp_path / "out").failures

    assert "finds no tumor in what can be read of a.svs (0 tiles kept, 5 not tumor, 1 unreadable)" in failure
