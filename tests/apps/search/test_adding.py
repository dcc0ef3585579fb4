import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support.indexes import TINY_TEXTURES, patterned, tiny_cnn, tiny_index, vector_space, write_patterns
from tests.support.slides import tissue, write_slide
from vbiopsy import InputError, Searcher, search_add
from vbiopsy.apps.search.index import manifest, writer
from vbiopsy.apps.search.index.index import Index
from vbiopsy.histology.bags import Bag, Origin, write_bag
from vbiopsy.histology.pictures import decode_picture
from vbiopsy.histology.tiles import write_tile
from vbiopsy.runs.folder import ResultsFolder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tiny_index(tmp_path_factory.mktemp("original") / "index")


@pytest.fixture
def index(original, tmp_path):
    return shutil.copytree(original, tmp_path / "index")


def write_bags(folder, names, width=8):
    for seed, name in enumerate(names):
        features = np.random.default_rng(seed).normal(size=(5, width)).astype(np.float32)
        write_bag(folder / f"{name}.h5", Bag(features, vector_space(width)))
    return folder


def test_an_index_grows_and_passes_over_what_it_holds(index, tmp_path):
    before = Index(index)

    result = search_add(write_patterns(tmp_path / "more", [5, 6]), index=index)
    after = Index(index)

    assert (result.n_added, result.n_tiles, result.failures) == (6, 42, ())
    np.testing.assert_array_equal(after.vectors[:36], before.vectors)
    assert after.picture(3) == before.picture(3) != after.picture(39)
    assert Searcher(index).search(patterned("dots", 112)).hits[0].name == "s6_dots_0"


def test_adding_again_corrects_labels_and_keeps_one_spelling(index, original, tmp_path):
    table = pd.read_csv(original.with_name("index-tiles") / "labels.csv")[:3]
    table[["file"]].assign(Label=["STRIPES", "dots", "dots"], grade=2).to_csv(
        tmp_path / "new.csv", sep=";", index=False
    )

    result = search_add(original.with_name("index-tiles"), index=index, labels=tmp_path / "new.csv")
    catalog = Index(index).catalog
    first = catalog.source(catalog.sources.name.index("s0_dots_0"))

    assert result.n_added == 0
    assert (first.labels, first.slide, first.patient) == ({"label": "stripes", "grade": "2"}, "s0", "p0")


def test_a_table_of_slides_that_names_no_patients_leaves_the_known_ones(tmp_path):
    bags, table = write_bags(tmp_path / "bags", ["a", "b"]), tmp_path / "table.csv"
    for text in ("slide,patient\na,p\nb,p\n", "slide,grade\na,1\nb,2\n"):
        table.write_text(text)
        search_add(bags, index=tmp_path / "index", labels=table)
    catalog = Index(tmp_path / "index").catalog

    assert (catalog.sources.patient, catalog.labels["grade"]) == (["p", "p"], ["1", "2"])


def test_slides_give_positions_and_pictures_and_a_bad_one_fails_alone(index, tmp_path):
    image = tissue(2, 3)
    write_slide(tmp_path / "slides/good.svs", image)
    (tmp_path / "slides/bad.svs").write_bytes(b"II*\0")

    result = search_add(tmp_path / "slides", index=index)
    searcher = Searcher(index)
    (hit,) = searcher.search(image[32:, 64:], where={"slide": "good"}).hits

    assert (result.n_added, len(result.failures)) == (6, 1)
    assert (hit.center_px, hit.similarity) == ((80, 48), pytest.approx(1, abs=1e-4))
    assert np.abs(decode_picture(searcher.index.picture(hit.row)).mean((0, 1)) - image[32:, 64:].mean((0, 1))).max() < 3


def test_drawn_tiles_stay_marked(index, tmp_path):
    write_tile(tmp_path / "drawn.png", patterned("dots", 7), synthetic=True)
    search_add(tmp_path / "drawn.png", index=index)

    assert [hit.synthetic for hit in Searcher(index).search(patterned("dots", 7), 2).hits] == [True, False]


def test_bags_set_the_space_and_those_of_another_fail(tmp_path):
    bags = write_bags(tmp_path / "bags", ["a"])
    origins = tuple(Origin(name=name, n_tiles=n, region="annotation") for name, n in (("left", 1), ("right", 2)))
    write_bag(bags / "b.h5", Bag(np.eye(3, 8, dtype=np.float32), vector_space(8), origins=origins))
    write_bags(bags, ["c"], width=9)

    result = search_add(bags, index=tmp_path / "index")
    opened = Index(tmp_path / "index")

    assert "another feature space than the index" in result.failures[0]
    assert opened.catalog.values("slide")[4:].tolist() == ["a", "b/left", "b/right", "b/right"]
    assert (set(opened.catalog.values("patient")), opened.picture(0)) == ({"a", "b"}, b"")


@pytest.mark.parametrize("options", [{"tile_um": 64}, {"extractor": "texture:test_resnet@layer2"}])
def test_another_space_is_refused(index, tmp_path, options):
    with pytest.raises(InputError, match="another feature space"):
        search_add(write_patterns(tmp_path / "more", [9]), index=index, **options)


def test_naming_the_indexs_own_extractor_again_is_allowed(index, tmp_path):
    more = write_patterns(tmp_path / "more", [9])

    assert search_add(more, index=index, extractor=TINY_TEXTURES, config=tiny_cnn(tmp_path)).n_added == 6


@pytest.mark.parametrize("step", ["write_segment", "Catalog.of"], ids=["before its segment", "before its manifest"])
def test_a_killed_addition_keeps_what_was_committed_and_is_resumed(tmp_path, monkeypatch, step):
    bags, calls = write_bags(tmp_path / "bags", "abc"), []
    whole = search_add(bags, index=tmp_path / "whole").folder
    working = {"write_segment": writer.write_segment, "Catalog.of": writer.Catalog.of}[step]

    def killed_at_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise SystemExit
        return working(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(writer, "SEGMENT_TILES", 5)
        patch.setattr(f"vbiopsy.apps.search.index.writer.{step}", killed_at_the_third)
        with pytest.raises(SystemExit):
            search_add(bags, index=tmp_path / "index")

    assert len(Index(tmp_path / "index")) == 10
    assert search_add(bags, index=tmp_path / "index").n_added == 5
    np.testing.assert_array_equal(Index(tmp_path / "index").vectors, Index(whole).vectors)


def test_two_additions_at_once_are_refused(index, tmp_path):
    with ResultsFolder(index, "other", replaces=["search add"]), pytest.raises(InputError, match="another vbiopsy"):
        search_add(write_patterns(tmp_path / "more", [9]), index=index)


@pytest.mark.parametrize("damage", [lambda data: data[:-9] + b"\1" + data[-8:], lambda data: data[:999], None])
def test_a_damaged_or_missing_segment_is_refused(index, damage):
    path = index / "segments" / f"{manifest.read_manifest(index).segments[0].vectors}.safetensors"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()

    with pytest.raises(InputError, match="missing or damaged"):
        Index(index)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: fields.update(version=2), "upgrade"),
        (lambda fields: fields["labels"]["label"].pop(), "differ in length"),
        (lambda fields: fields["segments"][0].update(pictures="../elsewhere"), "damaged"),
        (lambda fields: fields["space"].update(feature_dim=2**30), "limit"),
    ],
)
def test_a_bad_manifest_is_refused(index, change, message):
    fields = json.loads((index / "index.json").read_bytes())
    change(fields)
    (index / "index.json").write_text(json.dumps(fields))

    with pytest.raises(InputError, match=message):
        Index(index)
