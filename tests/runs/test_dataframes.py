"""A DataFrame serves wherever a table does, `out` may be left out, and a wrong type is named."""

import dataclasses
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from vbiopsy import InputError
from vbiopsy.cli.app import COMMANDS
from vbiopsy.core.tables import is_table, read_features, read_table
from vbiopsy.core.tables.frames import csv_text
from vbiopsy.core.tables.held import holding
from vbiopsy.runs.command import command
from vbiopsy.runs.parameters import parameters_of
from vbiopsy.runs.results import Result

KINDS = [kind for kinds in COMMANDS.values() for kind in kinds]
TABLES = [(kind, name) for kind in KINDS for name, each in parameters_of(kind).items() if each.table]
SAVED = 'patient,grade,size,note,when\n007,3,1.234,"a, b",2020-01-31\nb,,0.1234567890123456,=1+1,\nc,1,2.5,NA,\n'
COMPANIONS = {"train scorers": {"expression": "genes.csv", "gmt": "sets.gmt"}, "explain transition": {"target": "a"}}


def called(kind, action, **given):
    """What `action` makes of the options that the command's function would receive."""
    action.__annotations__ = {"options": kind, "return": object}
    required = {name: "given" for name, each in parameters_of(kind).items() if each.required}
    return command(action)(**required | COMPANIONS.get(kind.COMMAND, {}) | given)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "scratch"


@pytest.mark.parametrize(("kind", "name"), TABLES, ids=lambda each: getattr(each, "COMMAND", each))
def test_every_table_may_be_a_dataframe_which_reads_as_its_file_and_is_never_written(kind, name, scratch):
    Path("saved.csv").write_text(SAVED)
    frame = pd.read_csv("saved.csv", index_col="patient", parse_dates=["when"], float_precision="round_trip")

    def read(options):
        value = options.value_of(parameters_of(kind)[name])
        path = Path(value[0] if isinstance(value, tuple) else value)
        assert is_table(path)
        assert [file.name for file in scratch.parent.rglob("*") if file.is_file()] == ["saved.csv"]
        return read_table(path)

    pd.testing.assert_frame_equal(called(kind, read, **{name: frame}), read_table("saved.csv"))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.COMMAND)
def test_every_path_refuses_another_type_and_says_what_it_takes(kind):
    for name, parameter in parameters_of(kind).items():
        if parameter.names_files:
            allowed = "pandas DataFrame" if parameter.table else "path"
            with pytest.raises(InputError, match=rf"^{name} got a numpy.ndarray; give .*{allowed}"):
                called(kind, lambda options: None, **{name: np.zeros((3, 2))})


def test_an_option_whose_help_offers_a_table_takes_a_dataframe():
    paths = [(kind, each) for kind in KINDS for each in parameters_of(kind).values() if each.names_files]
    offered = [(kind, each.name) for kind, each in paths if " table" in each.help.lower() and each.name != "out"]
    assert len(offered) > 30
    assert [(kind.COMMAND, name) for kind, name in offered if (kind, name) not in TABLES] == []


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.COMMAND)
def test_no_result_hides_what_all_results_have(kind):
    result = getattr(vbiopsy, kind.function_name()).__signature__.return_annotation
    assert not kind.FITS_IN_MEMORY or issubclass(result, Result)
    if isinstance(result, type) and issubclass(result, Result):
        assert {field.name for field in dataclasses.fields(result)}.isdisjoint({"files", "tables", "report", "save"})


def test_a_value_of_a_wrong_type_is_named_and_not_printed():
    with pytest.raises(InputError, match=r"event: .*got a pandas.Series; see") as refusal:
        vbiopsy.survival("scores.csv", clinical="clinical.csv", event=pd.Series(["Jane Doe"]))
    assert "Jane" not in str(refusal.value)


FRAME = pd.DataFrame({"patient": ["a", "b"], "x": [0.5, 1.5]})


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_axis([7, 3]),
        FRAME.set_index("patient"),
        FRAME.set_index("patient", drop=False),
        FRAME.set_index("patient").rename_axis(None),
        FRAME.set_index("patient")["x"],
        FRAME.set_axis(["first", "second"]),
        FRAME.convert_dtypes(),
        FRAME.astype({"patient": "category", "x": "float32"}),
    ],
)
def test_identifiers_may_be_in_the_index_or_in_a_column(frame):
    with holding(Path("held"), csv_text(frame)) as path:
        assert read_features(path).values.to_dict() == {"x": {"a": 0.5, "b": 1.5}}


def test_measurements_are_never_taken_for_identifiers_nor_row_numbers_joined():
    values = pd.DataFrame(np.random.default_rng(0).random((30, 3)))
    with holding(Path("held"), csv_text(values)) as path:
        np.testing.assert_array_equal(read_features(path).values, values)
    with pytest.raises(InputError, match=r"radiomics DataFrame: .*could be row numbers; name the column"):
        vbiopsy.crossval(values, values)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(x=[np.zeros(2)] * 2), "column 'x' holds a numpy.ndarray in one cell"),
        (pd.concat({"a": FRAME}, axis=1), "2 levels of names"),
        (pd.DataFrame(), "no columns"),
        (FRAME[:0], "a header but no rows"),
    ],
)
def test_a_dataframe_that_is_no_table_is_refused_by_name(frame, message):
    with pytest.raises(InputError, match=f"scores DataFrame.*{message}"):
        vbiopsy.survival(frame, clinical=FRAME, time="x", event="x")


@pytest.fixture
def outcomes():
    rng = np.random.default_rng(0)
    names = pd.Index([f"p{number}" for number in range(60)], name="patient")
    scores = pd.DataFrame({"risk": rng.normal(size=60)}, names)
    time = rng.exponential(np.exp(-scores["risk"]))
    return scores, pd.DataFrame({"time": time, "event": rng.random(60) < 0.8}, names)


def test_without_out_the_result_is_whole_and_nothing_stays_on_disk(outcomes, scratch):
    scores, clinical = outcomes
    folds = pd.DataFrame({"fold": np.arange(60) % 2}, scores.index)
    folds["person"] = [*folds.index[:-2], "twin", "twin"]
    clinical.iloc[-1] = clinical.iloc[-2]
    result = vbiopsy.survival(scores, clinical=clinical, folds=folds, time="time", event="event")
    assert result.folder is None
    assert list(scratch.parent.rglob("*")) == [scratch]

    for name, table in {"scores": scores, "clinical": clinical, "folds": folds}.items():
        table.to_csv(f"{name}.csv")
    of_files = vbiopsy.survival("scores.csv", clinical="clinical.csv", time="time", event="event", out="out")
    pd.testing.assert_frame_equal(result.survival, of_files.survival)
    assert "60 rows are 59 persons" in result.headline
    assert (result.save("saved") / "survival.csv").read_bytes() == Path("out/survival.csv").read_bytes()
    with pytest.raises(InputError, match="not an empty folder"):
        result.save("out")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result.survival)), result.survival)

    # A folds.csv that happens to be in the working folder is not this DataFrame's.
    alone = vbiopsy.survival(scores, clinical=clinical, time="time", event="event")
    assert "All scores are taken to be on one scale" in alone.report.html


def test_a_failure_leaves_nothing_on_disk_either(outcomes, scratch):
    scores, _ = outcomes
    with pytest.raises(InputError, match="at least 20"):
        vbiopsy.crossval(scores[:9], scores[:9].add_prefix("other_") ** 2)
    assert list(scratch.parent.rglob("*")) == [scratch]


def test_a_long_command_needs_out_and_a_config_may_give_it(outcomes, scratch):
    scores, clinical = outcomes
    with pytest.raises(InputError, match="give --out"):
        vbiopsy.run(clinical)
    config = vbiopsy.Config(commands={"survival": {"out": "chosen"}})
    assert vbiopsy.survival(scores, clinical=clinical, time="time", event="event", config=config).folder.is_dir()


def test_a_readers_answers_and_key_may_be_dataframes(scratch):
    key = pd.DataFrame({"item": [f"case{number}" for number in range(20)], "label": ["high", "low"] * 10})
    answers = key.rename(columns={"label": "call"}).assign(reader="first")
    answers.loc[:3, "call"] = ["low", "high"] * 2
    key.to_csv("cases.csv", index=False)
    answers.to_csv("answers.csv", index=False)
    of_files = vbiopsy.explain_reader_results("answers.csv", key="cases.csv", out="out")
    pd.testing.assert_frame_equal(vbiopsy.explain_reader_results([answers], key=key).calls, of_files.calls)
