import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from vbiopsy import InputError
from vbiopsy.apps.readers.answers import find_answer_files, read_answers
from vbiopsy.apps.readers.key import save_key
from vbiopsy.apps.readers.study import Key, rating_study

ITEMS = ["BCDF-01", "BCDF-02", "BCDF-03"]
TABLE = pd.DataFrame({"item": ITEMS, "panel": "", "label": ["normal", "tumor", "tumor"], "group": ITEMS, "file": ""})
KEY = Key(rating_study(["normal", "tumor"], "Which is it?", ["tumor necrosis"]), TABLE)
CALLS_ONLY = Key(rating_study(["normal", "tumor"], None, []), TABLE)
CLEAN = "item,call,tumor necrosis\nBCDF-01,normal,absent\nBCDF-02,tumor,present\nBCDF-03,normal,absent\n"


def read(folder, files, key=KEY):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return read_answers(find_answer_files([folder]), key)


def rows(answers):
    return sorted(answers.table.to_numpy().tolist())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy answers\n\nItem;Call;Tumor_Necrosis\nbcdf-03;Normal;No\n\nbcdf 2; TUMOR ;Yes\nBCDF1;normal.;no\n",
        "item\tWhich is it?\ttumor necrosis\n1\tnorm\t0\n02\ttum\t1.0\n3\tnormal\t0\n",
        "item,call,tumor necrosis\nBCDF-01,normal,\nBCDF-02,tumor,x\nBCDF-03,normal,\n",
        "item,call,tumor necrosis\nBCDF-01,normal,-\nBCDF-02,tumor,+\nBCDF-03,normal,-\n",
        CLEAN + "BCDF-03,normal,absent\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_answers(tmp_path, text):
    found = read(tmp_path / "messy", {"ana.csv": text})
    assert rows(found) == rows(read(tmp_path / "clean", {"ana.csv": CLEAN}))
    assert len(found.table) == 6
    assert not found.problems


@pytest.mark.parametrize(
    "names",
    [
        ("ana_before.csv", "Ana after.csv"),
        ("before/ana.csv", "after/answers_ana.csv"),
        ("ana/answers round 1.csv", "ana/answers round 2 (1).csv"),
        ("ana/before/answers.csv", "ana/after/answers.csv"),
    ],
)
def test_reader_and_reading_are_found_in_the_names_of_files_and_folders(tmp_path, names):
    table = read(tmp_path, dict(zip(names, [CLEAN, CLEAN.replace("03,normal", "03,tumor")], strict=True))).table
    assert table["reader"].str.lower().unique().tolist() == ["ana"] == [name.lower() for name in set(table["reader"])]
    assert table.query("item == 'BCDF-03' and question == 'call'").set_index("reading")["answer"].to_dict() == {
        "before": "normal",
        "after": "tumor",
    }


def test_one_table_may_hold_all_readers_in_rows_or_in_columns(tmp_path):
    long = "pathologist,item,call\nNC,1,normal\n,2,tumor\nBen,1,tumor\n,2,tumor\n"
    wide = "item,NC,Ben\n1,normal,tumor\n2,tumor,tumor\n"
    found = read(tmp_path / "long", {"all.csv": long}, CALLS_ONLY)
    assert rows(found) == rows(read(tmp_path / "wide", {"all.csv": wide}, CALLS_ONLY))
    assert set(found.table["reader"]) == {"NC", "Ben"}


@pytest.mark.parametrize("typed", ["maybe", "tumor?", "no"])
def test_a_cell_that_is_no_answer_is_named_and_left_out(tmp_path, typed):
    found = read(tmp_path, {"ana.csv": CLEAN.replace("02,tumor", f"02,{typed}")})
    assert len(found.table) == 5
    assert f"holds {typed!r} in row 3" in found.problems[0]


def test_empty_cells_among_yeses_are_not_guessed_at(tmp_path):
    found = read(tmp_path, {"ana.csv": CLEAN.replace("absent", "")})
    assert set(found.table["question"]) == {"call"}
    assert "could mean absent or not read" in found.problems[0]


def test_answers_to_another_sheet_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\(GHJK-01, .* are not those of the key"):
        read(tmp_path, {"ana.csv": CLEAN.replace("BCDF", "GHJK")})


def test_two_answers_to_one_item_are_refused_but_a_second_download_is_not(tmp_path):
    assert len(read(tmp_path, {"ana.csv": CLEAN, "ana (1).csv": CLEAN, "~$ana.xlsx": "lock"}).table) == 6
    with pytest.raises(InputError, match=r"two answers to 'call' of item BCDF-03.*--after"):
        read(tmp_path, {"ana (2).csv": CLEAN.replace("03,normal", "03,tumor")})


def test_one_bad_file_does_not_stop_the_rest(tmp_path):
    read(tmp_path / "answers", {"ana.csv": CLEAN, "ben.csv": "item,call,tumor necrosis\nBCDF-01,,\n", "cy.xls": ""})
    save_key(KEY, tmp_path / "key")
    ran = vbiopsy(
        "explain", "reader-results", tmp_path / "answers", "--key", tmp_path / "key", "--out", tmp_path / "out"
    )
    assert ran.status == 1
    for expected in "ben.csv: it holds no answers", "cy.xls is a .xls file", "1 reader answered 3 items":
        assert expected in ran.output
