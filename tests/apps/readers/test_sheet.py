import re
import shutil
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.readers import shown_files, shown_images, write_images
from vbiopsy import InputError, explain_reader_results, explain_reader_sheet
from vbiopsy.apps.readers.blinding import common_size
from vbiopsy.histology.tiles import read_tile


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def sheet(images, tmp_path_factory):
    return explain_reader_sheet(
        images, out=tmp_path_factory.mktemp("sheet"), question="Which?", features=["grade=1,2,3"]
    )


def test_the_key_names_the_image_that_each_item_shows(images, sheet):
    assert len(sheet.key) == 24
    for row, shown in zip(sheet.key.itertuples(), shown_images(sheet.sheet), strict=True):
        assert row.file.startswith(row.label)
        np.testing.assert_array_equal(shown, read_tile(images / row.file)[:32, :32])


def test_the_recorded_config_repeats_the_sheet(images, tmp_path):
    first = explain_reader_sheet(images, out=tmp_path / "a", features="necrosis", items=6, seed=4)
    again = explain_reader_sheet(images, out=tmp_path / "b", config=first.folder / "config.yaml")
    assert len(again.key) == 6
    assert again.key.equals(first.key)
    assert "necrosis" in again.sheet.read_text()


def test_images_are_alike_in_size_length_and_metadata(sheet):
    assert len({len(content) for content in shown_files(sheet.sheet)}) == 1
    assert {(image.size, len(image.info)) for image in shown_images(sheet.sheet)} == {((32, 32), 0)}


def test_items_differ_only_in_their_pixels_and_number(sheet):
    sections = re.findall(r"<section.*?</section>", sheet.sheet.read_text(), re.S)
    bare = {
        re.sub(r"base64,[^\"]+", "", text).replace(item, "")
        for text, item in zip(sections, sheet.key["item"], strict=True)
    }
    assert len(bare) == 1


def test_the_readers_folder_names_no_file(sheet):
    assert sorted(file.name for file in sheet.sheet.parent.iterdir()) == ["answers.xlsx", "sheet.html"]
    with zipfile.ZipFile(sheet.sheet.with_name("answers.xlsx")) as workbook:
        texts = [workbook.read(name).decode() for name in workbook.namelist()]
    page = re.sub(r"base64,[^\"]+", "", sheet.sheet.read_text())
    assert not any(re.search(r"case\d|\.png", text) for text in [*texts, page])


def test_the_order_follows_the_seed_but_cannot_be_had_from_it(images, tmp_path):
    def order(folder, name, seed=0):
        return list(explain_reader_sheet(folder, out=tmp_path / name, seed=seed).key["file"])

    first, others = order(images, "first"), write_images(tmp_path / "others", seed=1)
    assert order(images, "again") == first
    assert order(images, "seeded", seed=1) != first
    assert order(others, "namesakes") != first
    classes = np.array([file.startswith("benign") for file in first])
    assert 5 < np.count_nonzero(classes[1:] != classes[:-1]) < 20  # neither sorted nor taking turns


def test_classes_are_balanced_and_a_patient_is_shown_once_for_each(images, tmp_path):
    files = [f"{name}/case{case}.png" for name in ("benign", "malignant") for case in range(12)]
    patients = [f"p{number // 2}" for number in range(24)]
    pd.DataFrame({"file": files, "status": ["MSI"] * 6 + ["MSS"] * 18, "patient": patients}).to_csv(tmp_path / "t.csv")
    key = explain_reader_sheet(images, out=tmp_path / "out", labels=tmp_path / "t.csv", target="status", items=8).key
    assert key["label"].value_counts().to_dict() == {"MSS": 5, "MSI": 3}
    assert key["group"].is_unique


def test_a_comparison_shuffles_the_sources_beside_the_reference(tmp_path):
    images = write_images(tmp_path / "images", ("real", "one", "two"))
    (images / "two" / "case3.png").unlink()
    made = explain_reader_sheet(images, out=tmp_path / "out", compare=True, reference="Real")
    panels = made.key.pivot(index="item", columns="label", values="panel")
    assert len(panels) == 11
    assert set(panels["real"]) == {"reference"}
    assert set(panels["one"]) == set(panels["two"]) == {"A", "B"}
    assert (made.key.groupby("item")["group"].nunique() == 1).all()
    for row, shown in zip(made.key.itertuples(), shown_images(made.sheet), strict=True):
        np.testing.assert_array_equal(shown, read_tile(images / row.file)[:32, :32])


def test_the_key_of_another_sheet_is_never_overwritten(images, tmp_path):
    made = explain_reader_sheet(images, out=tmp_path)
    assert explain_reader_sheet(images, out=tmp_path).key.equals(made.key)
    with pytest.raises(InputError, match="key of another sheet"):
        explain_reader_sheet(images, out=tmp_path, seed=1)
    assert list(pd.read_csv(tmp_path / "key" / "key.csv")["file"]) == list(made.key["file"])


def test_a_damaged_image_is_named_and_the_rest_are_shown(images, tmp_path):
    copy = shutil.copytree(images, tmp_path / "images")
    (copy / "benign" / "case2.png").write_bytes((images / "benign" / "case2.png").read_bytes()[:200])
    ran = vbiopsy("explain", "reader-sheet", copy, "--out", tmp_path / "out")
    assert ran.status == 1
    assert "case2.png is damaged" in ran.output
    assert "sheet of 23 items" in ran.output


def test_users_text_stays_text(images, tmp_path):
    made = explain_reader_sheet(images, out=tmp_path, features=["@<b>bold</b>=<i>,=1+1"])
    assert "<b>bold" not in made.sheet.read_text()
    book = openpyxl.load_workbook(made.sheet.with_name("answers.xlsx"))
    assert [(cell.value, cell.data_type) for cell in book["options"][1]] == [("<i>", "s"), ("=1+1", "s")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["item"]}, "cannot be named"),
        ({"features": ["grade=1"]}, "2 to 12 distinct"),
        ({"features": ["Necrosis", "necrosis"]}, "given twice"),
        ({"features": ["grade=low,unknown"]}, "read as no answer"),
        ({"reference": "benign"}, "add --compare"),
        ({"compare": True}, "nothing to ask"),
        ({"compare": True, "reference": "real"}, "not one of the subfolders"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(images, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        explain_reader_sheet(images, out=tmp_path, **options)


def test_a_shape_that_all_images_share_is_kept():
    assert common_size([(896, 768), (448, 384)], 512) == (448, 384)
    assert common_size([(896, 768)], 448) == (448, 384)
    assert common_size([(896, 768), (100, 300)], 512) == (100, 100)


def test_the_workbook_is_read_back_once_it_is_filled_in(sheet, tmp_path):
    book = openpyxl.load_workbook(sheet.sheet.with_name("answers.xlsx"))
    book["answers"]["B3"] = "Reader 1"
    for row, label in enumerate(sheet.key["label"], start=3):
        book["answers"].cell(row, 3, label)
        book["answers"].cell(row, 5, 1 + (label == "malignant"))
    book.save(tmp_path / "answers.xlsx")
    found = explain_reader_results(tmp_path / "answers.xlsx", key=sheet.folder, out=tmp_path / "out")
    assert found.calls[["reader", "n", "auroc"]].to_numpy().tolist() == [["Reader 1", 24, 1.0]]
    assert list(found.features["n_malignant"]) == [0, 12, 0]
    assert not found.failures
