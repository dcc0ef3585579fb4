import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import (
    find_column,
    grid,
    numbers,
    read_features,
    read_keyed,
    read_table,
    table_notes,
    write_table,
)
from vbiopsy.core.tables.cells import table_decimal_mark

CLEAN = "patient,size,dose\n007,1.5,1200\nNA,-0.25,\nb,3,7\n"
VALUES = pd.DataFrame(
    {"size": [1.5, -0.25, 3], "dose": [1200, np.nan, 7]}, pd.Index(["007", "NA", "b"], name="patient")
)
SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'patient,size,dose\n007,"1,5",1200\nNA,"-0,25",\nb,3,7\n',
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Patient list, exported 2024\n\nSite:,A,\n" + CLEAN,
    "empty rows and columns": ",,,\n,patient,size,dose,\n,,,\n,007,1.5,1200,\n\n,NA,-0.25,,\n,b,3,7,\n , \n",
    "spaces": CLEAN.replace(",", " , "),
    "units under the header": CLEAN.replace("dose\n", "dose\n,mm,mg\n"),
    "total": CLEAN + "Total,4.25,1207\n",
    "header repeated": CLEAN.replace("b,", "patient,size,dose\nb,"),
    "words for missing": CLEAN.replace("-0.25,", "-0.25,[Not Available]"),
    "typographic minus and grouped thousands": CLEAN.replace("-", "−").replace("1200", '"1,200.0"'),
    "R's row numbers": '"","patient","size","dose"\n"1","007",1.5,1200\n"2","NA",-0.25,NA\n"3","b",3,7\n',
    "row numbers under the name ID": "ID,patient,size,dose\n1,007,1.5,1200\n2,NA,-0.25,\n3,b,3,7\n",
    "cBioPortal's descriptions": "#Patient,Size,Dose\n#Who,In mm,In mg\n#STRING,NUMBER,NUMBER\n#1,1,1\n" + CLEAN,
    "a header that starts with #": "#" + CLEAN,
    "identifier not first": "size,patient,dose\n1.5,007,1200\n-0.25,NA,\n3,b,7\n",
}


def saved(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return tmp_path / name


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_values(tmp_path, form):
    values = read_features(saved(tmp_path, SAVED_FORMS[form])).values
    pd.testing.assert_frame_equal(values.drop(columns="ID", errors="ignore"), VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "Åsa–Øre µ° €", "é", "plain"])
@pytest.mark.parametrize("rows_before", [0, 3000])
def test_excels_encodings_give_the_same_text(tmp_path, encoding, name, rows_before):
    text = "patient\tx\r\n" + "".join(f"p{row}\t1\r\n" for row in range(rows_before)) + f"{name}\t2\r\n"
    assert read_features(saved(tmp_path, text.encode(encoding))).values.at[name, "x"] == 2


def test_skipped_rows_that_could_be_patients_are_named(tmp_path):
    table = read_table(saved(tmp_path, "patient,x\n# a remark\n# 1,5\n2,6\nSum,7\n"))
    assert list(table["patient"]) == ["2"]
    assert "row 3 (# 1), row 5 (Sum)." in table_notes(table)[0]
    assert table_notes(read_table(saved(tmp_path, CLEAN))) == ()


def test_patients_on_another_sheet_are_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        for sheet, names in {"Site A": ["a"], "Site B": ["b", "c"], "More on A": ["a"]}.items():
            pd.DataFrame({"patient": names, "x": 1}).to_excel(book, sheet_name=sheet, index=False)
    (note,) = read_features(tmp_path / "table.xlsx").notes
    assert "'Site B' names 2 more (b, c)" in note


def test_a_wrong_name_among_many_columns_gets_the_nearest():
    names = [*(f"Feature {number}" for number in range(95)), "Days to local recurrence (from diagnosis)", "OS_MONTHS"]
    for wrong, meant in {"local recurrence": names[-2], "os month": names[-1]}.items():
        with pytest.raises(InputError, match=f"nearest are {meant[:9]}"):
            find_column(pd.DataFrame(columns=names), wrong)


def test_compressed_table(tmp_path):
    path = saved(tmp_path, gzip.compress(CLEAN.encode()), "table.CSV.GZ")
    pd.testing.assert_frame_equal(read_features(path).values, VALUES)


def test_workbook_with_a_cover_sheet_and_zero_padded_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["My study"], [], ["Patient", "size", "dose"], [7, 1.5, 1200], ["NA", -0.25], ["b", 3.0, "7"]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "table.XLSX")
    pd.testing.assert_frame_equal(read_features(tmp_path / "table.XLSX").values, VALUES)


def test_workbook_with_german_numbers_typed_as_text_is_not_misread(tmp_path):
    book = openpyxl.Workbook()
    for row in [["patient", "size", "count"], ["a", "1,5", "1.200"], ["b", "2,5", 850]]:
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(InputError, match="decimals or thousands"):
        read_features(tmp_path / "table.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("patient,x\n", "no rows"),
        ('patient,x\na,"1,234"\nb,850\n', "decimals or thousands"),
        ("patient;x\na;1.234\nb;850\n", "decimals or thousands"),
        ("patient;x\na;1.5\nb;2,5\n", "another decimal mark"),
        ("patient,x\na,1\nb,2 mm\nc,3\n", "patient b, holds '2 mm'"),
        ("patient,x\na,1\nb,1_0\nc,3\n", "holds '1_0'"),
        ("patient,x\na,1\nb,inf\nc,3\n", "holds 'inf'"),
        ("patient,x\na,1\nb,2\na,3\n", "a in rows 2, 4"),
        ("patient,x\na,1\n,2\n", "no identifier in row 3"),
        ("patient,x,y\na,1,5,2\nb,1,2\n", "row 2 has 4 cells"),
        ('patient,x\na,"1\nb,2\n', "quotation mark"),
        ("a,0.5,1.5\nb,0.7,1.1\n", "add a header row"),
        ("patient," + ",".join(f"x{k}" for k in range(30)) + "\na" + ",1" * 30 + "\nb,1,1", "row 3 has 3 cells"),
        ("patient,x\na,1\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_ambiguous_or_broken_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_features(saved(tmp_path, text))


def test_table_past_the_limit_is_refused_though_it_is_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        read_table(saved(tmp_path, gzip.compress(CLEAN.encode() * 100), "table.csv.gz"))


def test_text_columns_are_set_aside_and_named(tmp_path):
    table = read_features(saved(tmp_path, "id,lesion,x\na,a-1,1\nb,b-1,2\n"))
    assert (table.text_columns, list(table.values)) == (("lesion",), ["x"])


def test_codes_for_missing_are_values_among_responses(tmp_path):
    table = read_keyed(saved(tmp_path, "patient,response,days,therapy\na,NC,NP,None\nb,PR,12,x\n"))
    assert table.fillna("missing").to_numpy().tolist() == [["NC", "missing", "None"], ["PR", "12", "x"]]


def test_columns_are_found_in_any_case_unless_two_fit(tmp_path):
    table = read_table(saved(tmp_path, "patient,OS Time,Her2,Her2\na,1,2,3\n"))
    assert find_column(table, "os.time") == "OS Time"
    with pytest.raises(InputError, match="several columns"):
        find_column(table, "her2")
    with pytest.raises(InputError, match="nearest are OS Time"):
        find_column(table, "OS Tim3")


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    names = ["=SUM(A1)", "+1+1", "@x", "-x", "'=a", "a,b", 'say "x"', "Müller 01", "<script>"]
    write_table(pd.DataFrame({"patient": names, "=x": -1.5}), tmp_path / "out.csv")
    raw = pd.read_csv(tmp_path / "out.csv")
    assert not any(cell[0] in "=+-@" for cell in [*raw["patient"], *raw.columns])
    assert read_features(tmp_path / "out.csv").values["=x"].to_dict() == dict.fromkeys(names, -1.5)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=6))
def test_floats_survive_writing_exactly(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("table") / "out.csv"
    write_table(pd.DataFrame({"patient": [f"p{k}" for k in range(len(values))], "x": values}), path)
    np.testing.assert_array_equal(read_features(path).values["x"], values)


def test_every_type_of_column_is_written_as_pandas_writes_it(tmp_path):
    floats = [0.1, 0.0, -0.0, 0.1, np.nan, 1e-5, 1e16, -np.inf]
    texts = ["a,b", 'say "x"', "two\nlines", "", None, " µ ", "a,b", "-1.5"]
    table = pd.DataFrame({"a,b": texts, "single": np.float32(floats), "double": floats, "whole": range(-4, 4)})
    table = table.assign(
        again=table["single"],
        small=table["whole"].astype(np.int8),
        flag=table["whole"] > 0,
        gaps=pd.array([-1, None] * 4, "Int64"),
        mixed=[1, 1.0, True, "1"] * 2,
        kind=pd.Categorical(texts),
    )
    for shown in table, table[["double"]], table[:0]:
        write_table(shown, tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes() == shown.to_csv(index=False, lineterminator="\n").encode()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_floats_of_every_size_are_written_in_numpys_fewest_digits(kind, tmp_path):
    rng = np.random.default_rng(0)
    edges = kind([1e-4, 1e6, *2.0 ** np.arange(-16, 24), *10.0 ** np.arange(-6, 8)])
    spread = kind(rng.normal(size=5000) * 10 ** rng.uniform(-7, 9, 5000))
    values = np.concatenate([spread, edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    write_table(pd.DataFrame({"x": values}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == list(map(str, values))


@pytest.mark.parametrize(("cells", "mark"), [(["1.5", "2.25"], "."), (["1.234"], ""), (["1.5", "1.234.567"], "")])
def test_one_plain_decimal_does_not_hide_a_cell_that_shows_the_other_mark(cells, mark):
    assert table_decimal_mark(cells, ";") == mark


def test_duke_workbook_equals_its_cleaned_copy(shared):
    folder = shared / "data/duke-features-clinical"
    book = read_keyed(folder / "Clinical_and_Other_Features.xlsx")
    reference = pd.read_csv(folder / "clinical.csv", index_col="Patient ID")
    assert list(book.index) == list(reference.index)
    assert numbers(book[find_column(book, "Recurrence event(s)")]).sum() == 87
    np.testing.assert_array_equal(numbers(book["Oncotype score"]), reference["Oncotype score"])
    np.testing.assert_array_equal(numbers(book["Tumor Grade(N) (Nuclear)"]), reference["TumorGradeN"])


@pytest.mark.parametrize("name", ["paired-tcga-brca/histology_hif.csv.gz", "tcga-esca/ctranspath_slide_means.csv.gz"])
def test_real_feature_tables_equal_pandas(shared, name):
    reference = pd.read_csv(shared / "data" / name, index_col=0, float_precision="round_trip").astype(float)
    pd.testing.assert_frame_equal(read_features(shared / "data" / name).values, reference, check_names=False)


def test_none_among_numbers_is_a_count_of_zero_or_pythons_missing_and_is_never_guessed():
    def read(name, *cells):
        return numbers(pd.Series(cells, name=name)).tolist()

    assert read("mitoses", "none", "1", "4") == [0, 1, 4]
    assert read("volume", "None", "1.5") == pytest.approx([np.nan, 1.5], nan_ok=True)
    for name, *cells in ("mitoses", "none", "0", "4"), ("grade", "None", "1", "3"), ("volume", "none", "1.5"):
        with pytest.raises(InputError, match="could mean 0 or unknown"):
            read(name, *cells)
