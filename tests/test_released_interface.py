"""Every command, option, keyword, result field and documented import that was released is still there."""

import dataclasses
import importlib
import inspect
from pathlib import Path

import pytest
import yaml

import vbiopsy
from tests.support.cli import all_commands

RELEASED = yaml.safe_load(Path(__file__).with_name("released_interface.yaml").read_text(encoding="utf-8"))
DOCUMENTED_IMPORTS = {
    "histology.bags": "Bag read_bag write_bag",
    "mri.segment.segmentation": "segment_study",
    "mri.segment.segmenters": "load_segmenter",
    "mri.segment.settings": "SegmentationSettings",
    "scoring.training": "train_scorers",
    "simulate.mri": "TumorTraits simulate_study",
    "simulate.tables": "simulate_tables",
    "gan.snapshot": "read_snapshot",
    "packs.saving": "save_pack",
    "radiomics": "extract",
}


def spellings(name, marks):
    return {flag + marks for flag in name.split("/")}


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_options(name):
    arguments, options = [], set()
    for each in all_commands()[tuple(name.split())].params:
        marks = "..." * (each.multiple or each.nargs == -1) + "!" * getattr(each, "is_flag", False)
        if each.param_type_name == "argument":
            arguments.append(f"ARGUMENT{marks}")
        else:
            options |= {flag + marks for flag in each.opts + each.secondary_opts}
    words = RELEASED["commands"][name].split()
    assert arguments == [word for word in words if word.startswith("ARGUMENT")]
    for word in set(words) - set(arguments):
        flags = word.rstrip(".!")
        assert spellings(flags, word.removeprefix(flags)) <= options


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_a_function_keeps_its_keywords_and_the_fields_of_its_result(name):
    released = {part: names.split() for part, names in RELEASED["functions"][name].items()}
    signature = inspect.signature(getattr(vbiopsy, name))
    positional = [each.name for each in signature.parameters.values() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional == released.get("positional", [])
    assert set(released.get("keywords", ())) <= set(signature.parameters)
    if "result" in released:
        result = signature.return_annotation
        assert set(released["result"]) <= {*dir(result), *(field.name for field in dataclasses.fields(result))}


@pytest.mark.parametrize("module", DOCUMENTED_IMPORTS)
def test_a_documented_import_works(module):
    imported = importlib.import_module(f"vbiopsy.{module}")
    assert all(callable(getattr(imported, name)) for name in DOCUMENTED_IMPORTS[module].split())
