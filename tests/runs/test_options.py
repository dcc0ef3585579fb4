"""Every option of every command reaches it alike from Python, the command line, --config and its own config.yaml."""

import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import typer
import yaml
from typer.testing import CliRunner

import vbiopsy
from tests.support import cli
from vbiopsy import Config, InputError
from vbiopsy.apps.classifiers.options import TrainClassifierOptions, TrainEnsembleOptions
from vbiopsy.apps.explain.options import PatientOptions
from vbiopsy.apps.outcomes.options import NetworkOptions, SurvivalOptions
from vbiopsy.cli.app import COMMANDS, GROUPS, make_app
from vbiopsy.runs.command_line import typer_command
from vbiopsy.runs.config import command_functions
from vbiopsy.runs.parameters import parameters_of
from vbiopsy.runs.results import Results

KINDS = [kind for kinds in COMMANDS.values() for kind in kinds]
CANDIDATES = {int: [2, 3, 7, 16, 64, 333], float: [0.3, 3.5], str: ["word", "cpu"], Path: [Path("some-file")]}
SPELT = {
    "channels": ([8, 8], ["--channels", "8,8"]),
    "levels": ({"er": {"1": "Positive"}}, ["--level", "er=1:Positive"]),
    "where": ({"organ!": ["colon"]}, ["--where", "organ!=colon"]),
    "require": ([["a", "b"]], ["--require", "a->b"]),
    "forbid": ([["a", "b"]], ["--forbid", "a->b"]),
}
COMPANIONS = [
    {},
    {"layers": "last"},
    {"recipe": "paper"},
    {"compare": True},
    {"target": ["grade"]},
    {"expression": "genes.csv"},
    {"gmt": "sets.gmt"},
]
"""Some options are refused unless another is given too."""


def least(kind, folder):
    """The options without which the command cannot be asked."""
    required = {name: "given" for name, each in parameters_of(kind).items() if each.required}
    further = {"labels": "labels.csv"} if kind.COMMAND == "train scorers" else {}
    return required | further | ({"out": folder} if "out" in required else {})


def spellings(parameter):
    """Values other than the default, each in Python and on the command line."""
    flag = parameter.flags[0]
    if parameter.name in SPELT:
        yield SPELT[parameter.name]
    if parameter.value_types == [bool]:
        yield not parameter.default, [flag.split("/")[parameter.default]]
    elif parameter.container == "mapping":
        yield from (({"age": value}, [flag, "age=50"]) for value in ("50", ["50"]))
    else:
        typed = [value for kind in parameter.value_types for value in CANDIDATES.get(kind, ["word"])]
        for value in parameter.choices or typed:
            if value != parameter.default:
                yield [value] if parameter.container else value, [flag, value]


def accepted(kind, parameter, needed):
    for companion in COMPANIONS:
        for value, words in spellings(parameter):
            try:
                return needed | companion, value, words, kind.of(**needed | companion | {parameter.name: value})
            except InputError:
                continue
    pytest.fail(f"no value of {parameter.name} was accepted")


def from_command_line(kind, others, words, monkeypatch, tmp_path):
    """The arguments and --out are typed, and the other options come from a file."""
    parameters, seen = parameters_of(kind), []
    monkeypatch.setitem(vars(vbiopsy), kind.function_name(), SimpleNamespace(run=seen.append))
    monkeypatch.setattr(kind, "present", lambda *_: None)
    arguments = [value for name, value in others.items() if parameters[name].option.argument]
    out = ["--out", others["out"]] if "out" in others else []
    in_file = {name: value for name, value in others.items() if name != "out" and not parameters[name].option.argument}
    (tmp_path / "others.yaml").write_text(yaml.safe_dump({"commands": {kind.function_name(): in_file}}))
    app = typer.Typer()
    app.command()(typer_command(kind))
    line = [*arguments, *out, *words, "--config", tmp_path / "others.yaml"]
    ran = CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    return seen[0]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.COMMAND)
def test_each_option_is_the_same_by_every_way_in(kind, tmp_path, monkeypatch):
    needed = least(kind, tmp_path / "out")
    for name, parameter in parameters_of(kind).items():
        assert parameter.help.endswith("."), name
        if name == "out" or parameter.option.python_only or parameter.option.argument:
            continue
        others = {key: value for key, value in needed.items() if key != name}
        others, value, words, wanted = accepted(kind, parameter, others)
        assert wanted.value_of(parameter) != parameter.default, name
        in_file = Config(commands={kind.function_name(): {name: value}})
        assert kind.of(in_file, **others).model_dump(mode="json") == wanted.model_dump(mode="json"), name
        assert from_command_line(kind, others, words, monkeypatch, tmp_path).model_dump(
            mode="json"
        ) == wanted.model_dump(mode="json"), name
        if "out" in needed:
            with Results(wanted) as folder:
                folder.write_config()
            given = others | {name: value}
            files = {key: each for key, each in given.items() if parameters_of(kind)[key].names_files}
            assert kind.of(folder.path / "config.yaml", **files).model_dump(mode="json") == wanted.model_dump(
                mode="json"
            ), name


def test_a_keyword_overrides_the_file_and_another_commands_options_are_left_alone(tmp_path):
    config = Config(seed=3, commands={"train_ensemble": {"members": 3, "folds": 2}, "screen": {"folds": 9}})
    options = TrainEnsembleOptions.of(config, tiles="tiles", out=tmp_path, folds=4, members=None)
    assert (options.ensemble.members, options.ensemble.folds, options.seed) == (3, 4, 3)
    assert options.config == Config(seed=3)


def recorded(options, **settled):
    with Results(options) as folder:
        folder.settle(**settled)
        folder.write_config()
    return folder.path / "config.yaml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_recipe_yields_to_every_option_that_was_chosen(tmp_path):
    config = Config(commands={"train_classifier": {"folds": 10}})
    options = TrainClassifierOptions.of(config, tiles="tiles", out=tmp_path, recipe="paper", tile_px=64)
    assert (options.learning.layers, options.folds, options.cutting.tile_px) == ("all", 10, 64)


def test_a_record_gives_back_what_was_chosen_and_not_what_followed_from_it(tmp_path):
    again = partial(TrainClassifierOptions.of, tiles="tiles", out=tmp_path)
    record = recorded(again(recipe="paper", layers="head"), tile_um=74.0)
    assert yaml.safe_load(record.read_text())["worked_out"].items() >= {"tile_um": 74.0, "folds": 3}.items()
    same, plain = again(record), again(record, recipe="default")
    assert (same.learning.layers, same.folds, same.cutting.tile_um) == ("head", 3, None)
    assert (plain.backbone, plain.folds, plain.cutting.tile_px) == (None, 5, None)
    assert "stain" not in same.learning.model_fields_set  # so that a model in --start keeps its own


def test_edits_of_a_record_are_taken_or_refused(tmp_path):
    again = partial(TrainClassifierOptions.of, tiles="tiles", out=tmp_path)
    record = recorded(again())
    edit(record, "recipe: default", "recipe: paper")
    edit(record, "batch: 32", "batch: 5")
    assert (again(record).learning.layers, again(record).learning.batch) == ("all", 5)
    edit(record, "stain: none", "stian: macenko")
    with pytest.raises(InputError, match=r"stian is not a known key .* the nearest is stain"):
        again(record)


def test_a_repeat_without_a_file_that_the_run_had_is_refused_and_other_commands_take_only_the_settings(tmp_path):
    again = partial(TrainClassifierOptions.of, tiles="new", out=tmp_path)
    record = recorded(again(roi="outlines", target="grade", seed=5))
    with pytest.raises(InputError, match=r"had --roi \(outlines\).*give --roi again, or delete that line"):
        again(record)
    assert again(record, roi="others").target == ("grade",)
    other = TrainEnsembleOptions.of(record, tiles="new", out=tmp_path)
    assert (other.cutting.roi, other.target, other.seed) == (None, (), 5)
    edit(record, "  roi: outlines\n", "")
    assert again(record).cutting.roi is None


def test_names_in_a_file_stay_as_they_were_typed(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "survival: {event_values: [yes, 010]}\n"
        "commands:\n"
        "  screen:\n"
        "  explain_patient: {patient: [010, 7], positive: no, out: ~/why}\n"
        "  train_classifier: {augment: no, folds: 010}\n"
        "  bayesian_network: {require: a->b, cuts: {age: 50}, missing_values: {age: 999}}\n"
    )
    patient = PatientOptions.of(tmp_path / "mine.yaml", results="results")
    assert (patient.patient, patient.positive, patient.out) == (("010", "7"), "no", Path.home() / "why")
    assert patient.config.survival.event_values == ("yes", "010")
    classifier = TrainClassifierOptions.of(tmp_path / "mine.yaml", tiles="tiles", out=tmp_path, positive=np.int64(3))
    assert (classifier.learning.augment, classifier.folds, classifier.positive) == (False, 10, "3")
    network = NetworkOptions.of(tmp_path / "mine.yaml", scores="s", clinical="c", event="e", out=tmp_path)
    values = {name: network.value_of(each) for name, each in parameters_of(NetworkOptions).items()}
    assert (values["require"], values["cuts"]) == ((("a", "b"),), {"age": (50,)})
    assert values["missing_values"] == {"age": ("999",)}


def test_a_file_may_name_every_command_and_nothing_else():
    assert set(command_functions()) == {kind.function_name() for kind in KINDS} | {"compare_reconstructions"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("commands: {train_ensemble: {member: 3}}", "bad.yaml: member is not a known key .* the nearest is members"),
        ("commands: {train ensemble: {members: 3}}", "not a command's name in Python .*train_ensemble"),
        ("commands: {train_ensemble: {members: 1}}", "members: .* got 1"),
        ("commands: {radiomics: {engine: native}}", "the nearest is extract_radiomics"),
        ("options: {members: 3}", "put them under `commands:`"),
    ],
)
def test_a_wrong_option_in_a_file_is_refused_before_any_work(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    ran = cli.vbiopsy("train", "ensemble", "tiles", "--out", tmp_path / "out", "--config", tmp_path / "bad.yaml")
    assert ran.status == 2
    assert re.search(message, ran.output)
    assert not (tmp_path / "out").exists()


def test_a_missing_option_is_named(tmp_path):
    with pytest.raises(InputError, match="give --clinical; see `vbiopsy survival --help`"):
        SurvivalOptions.of(scores="scores.csv", out=tmp_path)


def test_the_command_that_the_architecture_page_adds_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    (source,) = re.findall(r"```py\n(# apps/counting.*?)```", page, re.S)
    names = {}
    exec(source, names)
    (tmp_path / "cohort.csv").write_text("patient,pre,post1\na,a0.nii,a1.nii\nb,b0.nii,b1.nii\n")
    assert names["count"](tmp_path / "cohort.csv", out=tmp_path / "out").headline == "There are 2 rows."
    assert yaml.safe_load((tmp_path / "out/config.yaml").read_text())["options"] == {"cohort": "cohort.csv"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_typed_command_is_declared_alone_and_as_among_the_others(kind):
    words = kind.COMMAND.split()
    group = typer.main.get_command(make_app([*words, "--help"]))
    for word in words[:-1]:
        group = group.commands[word]
    assert group.commands.keys() - GROUPS - {"config"} == {words[-1]}
    own, among_others = group.commands[words[-1]], cli.all_commands()[tuple(words)]
    assert [each.opts for each in own.params] == [each.opts for each in among_others.params]
