import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support.classifiers import colored_tiles, write_labelled_tiles
from tests.support.slides import GLASS, feature, ring, tissue, write_geojson, write_slide
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import read_labelled_tiles
from vbiopsy.inputs.labels import labels_for, labels_in
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.scoring.targets import Target


def write_files(folder, *names):
    for name, tile in zip(names, colored_tiles(["pink"] * len(names), 16), strict=True):
        write_tile(folder / name, tile, synthetic=False)


def test_a_folders_own_table_gives_labels_and_patients(tmp_path):
    table = write_labelled_tiles(tmp_path, patients=4)
    data = read_labelled_tiles(tmp_path)
    assert [data.classes[code] for code in data.codes] == table.label.tolist()
    assert data.groups.tolist() == table.patient.tolist()
    part = data.rows(data.groups == "p01")
    assert np.array_equal(part.tiles[1], read_tile(tmp_path / "p01_1.png"))
    assert (part.names[1], part.codes.tolist(), len(part.table)) == ("p01_1", [1, 1, 1], 3)


def test_a_table_as_people_save_it_gives_the_same(tmp_path):
    write_files(tmp_path / "tiles", "a/1.png", "a/2.png", "b/1.png", "b/2.png")
    rows = "A\\1.PNG;High;007", "./a/2.png;high;007", "", "b/1.png;Low;7", "b/2.png;NA;7", "c/9.png;low;8"
    (tmp_path / "table.csv").write_text("\n".join(["Our study", "File Name;Grade;Patient ID", *rows]))
    data = read_labelled_tiles(tmp_path / "tiles", tmp_path / "table.csv", "grade")
    assert (data.classes, data.codes.tolist()) == (("Low", "High"), [1, 1, 0])
    assert data.groups.tolist() == ["007", "007", "7"]
    assert "c/9.png" in data.notes[0]
    assert "1 files have no label" in data.notes[1]


def test_a_patients_row_labels_the_tiles_in_its_folder(tmp_path):
    write_files(tmp_path / "tiles", "x/1.png", "x/2.png", "y/1.png", "z/1.png")
    (tmp_path / "table.csv").write_text("id,grade\ny,1\nx,3\n")
    data = read_labelled_tiles(tmp_path / "tiles", tmp_path / "table.csv", "grade")
    assert (data.groups.tolist(), data.classes, data.codes.tolist()) == (["x", "x", "y"], ("1", "3"), [1, 1, 0])
    assert "1 files have no row" in data.notes[0]


def test_tcga_barcodes_name_the_patient_and_normal_tissue_gets_no_tumors_label(tmp_path):
    names = "TCGA-AA-0001-01Z-00-DX1_5.png", "TCGA-AA-0001-11A-01-TS1_5.png", "TCGA-AA-0002-01Z-00-DX1_5.png"
    write_files(tmp_path, *names)
    (tmp_path / "labels.csv").write_text("bcr_patient_barcode,label\nTCGA-AA-0001,yes\nTCGA-AA-0002,no\n")
    assert read_labelled_tiles(tmp_path).groups.tolist() == ["TCGA-AA-0001", "TCGA-AA-0002"]


@pytest.mark.parametrize(
    ("files", "table"),
    [
        (("a/TCGA-AA-0001-01Z-00-DX1/1.png", "a/TCGA-AA-0001-01Z-00-DX2/2.png", "b/other/3.png"), ""),
        (("a/TCGA-AA-0001-01Z-00-DX1.svs", "a/TCGA-AA-0001-01Z-00-DX2.svs", "b/other.svs"), ""),
        (("1.png", "2.png", "3.png"), "file,slide\n1,TCGA-AA-0001-01Z-00-DX1\n2,TCGA-AA-0001-01Z-00-DX2\n3,other"),
        (("a/p/1.svs", "a/p/2.svs", "b/3.svs"), ""),
        (("1.svs", "2.svs", "3.svs"), "slide,Patient No.\n1,p\n2,p\n3,q"),
    ],
)
def test_two_slides_of_one_patient_are_one_group(tmp_path, files, table):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    if table:
        (tmp_path / "labels.csv").write_text(table)
    first, second, other = describe_files(find_images(tmp_path), None, None).groups
    assert first == second != other


def test_folds_are_refused_until_the_patients_are_known(tmp_path):
    write_files(tmp_path / "flat", "a/1.png", "a/2.png", "b/1.png", "b/2.png")
    with pytest.raises(InputError, match="folds would leak"):
        read_labelled_tiles(tmp_path / "flat").folds(2)
    assert sorted(read_labelled_tiles(tmp_path / "flat", group="file").folds(2)) == [0, 0, 1, 1]
    write_files(tmp_path / "deep", "a/p/1.png", "a/q/1.png", "b/p/1.png", "b/q/1.png")
    assert read_labelled_tiles(tmp_path / "deep").groups.tolist() == list("pqpq")


def test_a_damaged_file_and_another_patients_copy_are_left_out(tmp_path):
    write_labelled_tiles(tmp_path, patients=4)
    (tmp_path / "p00_0.png").write_bytes(b"not a picture")
    shutil.copy(tmp_path / "p01_0.png", tmp_path / "p03_2.png")
    data = read_labelled_tiles(tmp_path)
    assert len(data) == len(data.codes) == 10
    assert data.failures[0].startswith("p00_0: ")
    assert "copies of another patient's, and are left out: p03_2" in data.notes[-1]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("file,label\n1.png,a\n1.png,b\n2.png,a", {}, "label differs between the rows for 1"),
        ("file,label\n8.png,a\n9.png,b", {}, "no row of .* names a file"),
        ("file,grade\n1.png,a\n2.png,b", {}, "there are no labels"),
        ("file,grade\n1.png,a\n2.png,b", {"target": "grad"}, "the nearest are grade"),
        ("file,label\n1.png,a\n2.png,a", {}, "fewer than two"),
        ("file,label\n1.png,a\n2.png,b", {"positive": "c"}, "no target has the class 'c'"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(tmp_path, table, options, message):
    write_files(tmp_path, "1.png", "2.png")
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        read_labelled_tiles(tmp_path, **options)


def test_slides_are_cut_within_their_annotations(tmp_path):
    images = {name: tissue(3, 4, seed=seed) for seed, name in enumerate("abc")}
    images["a"][:32, :32] = GLASS
    for name, image in images.items():
        write_slide(tmp_path / f"slides/{name}.svs", image)
    for name in "ab":
        write_geojson(tmp_path / f"roi/{name}.geojson", feature(ring(0, 0, 64, 64)))
    (tmp_path / "slides/labels.csv").write_text("patient,slide,label\np,a,yes\nq,b,no\nq,c,no\n")
    cutting = Cutting(tile_px=32, tile_um=32, roi=tmp_path / "roi", max_tiles=3)
    data = read_labelled_tiles(tmp_path / "slides", cutting=cutting)
    assert data.names[:3] == ["a_32_0", "a_0_32", "a_32_32"]
    assert data.groups.tolist() == list("pppqqq")
    assert np.array_equal(data.tiles[1], images["a"][32:64, :32])
    assert "no annotation named c" in data.failures[0]
    with pytest.raises(InputError, match=r"no tumor annotation.*with --roi"):
        read_labelled_tiles(tmp_path / "slides", cutting=cutting.model_copy(update={"roi": None}))


def test_columns_become_classes_or_numbers_and_map_back_to_a_saved_classifier():
    table = pd.DataFrame({"grade": ["1", "3", "2", np.nan], "gene": ["0.5", "2", np.nan, "7"]}, dtype=object)
    assert [target.classes for target in labels_in(table, ["grade", "gene"]).targets] == [("1", "2", "3"), ()]
    labels = labels_in(table, ["grade", "gene"], positive="3")
    assert labels.targets[0].classes == ("not 3", "3")
    np.testing.assert_equal(labels.values, [[0, 0.5], [1, 2], [0, np.nan], [np.nan, 7]])
    np.testing.assert_equal(labels_for(labels.targets, table).values, labels.values)
    with pytest.raises(InputError, match="holds 2, but the classifier knows 1, 3"):
        labels_for([Target(name="grade", classes=("1", "3"))], table)


def test_the_public_sets_are_read_as_they_are(shared):
    data = read_labelled_tiles(shared / "data/tiles-breast-camelyon16")
    assert (np.bincount(data.codes).tolist(), data.classes) == ([45, 44], ("normal", "tumor"))
    assert (data.group_by, len(set(data.groups)), data.tile_px) == ("slide", 4, 224)
