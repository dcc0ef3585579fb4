"""The commands, options, Python names, formats and headings that the manual names are the real ones."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import vbiopsy
from tests.support import cli
from vbiopsy.cli import app
from vbiopsy.runs.parameters import parameters_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
OF_EVERY_PIPELINE = {"--data", "--out", "--quick"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


COMMANDS = cli.all_commands()
GROUPS = [words for words, command in COMMANDS.items() if hasattr(command, "commands")]
REQUIRED = {
    tuple(kind.COMMAND.split()): [name for name, each in parameters_of(kind).items() if each.required]
    for kinds in app.COMMANDS.values()
    for kind in kinds
}


def read(path):
    return path.read_text(encoding="utf-8")


def options_of(words):
    return {"--help", *(name for option in COMMANDS[words].params for name in option.opts + option.secondary_opts)}


def command_of(line):
    """The longest command that the line starts with, and the rest of the line."""
    words = tuple(line.split())
    found = max((known for known in COMMANDS if words[: len(known)] == known), key=len)
    return found, " ".join(words[len(found) :])


def shell_lines(text):
    """What follows `vbiopsy` in each command line. An indented line goes on from the one before."""
    blocks = [body for language, body in FENCE.findall(text) if language in ("", "sh", "bash")]
    joined = re.sub(r"\\?\n +", " ", "\n".join(blocks))
    return re.findall(r"^(?:torchrun .*? )?vbiopsy ([^#>\n]*(?:->[^#>\n]*)*)", joined, re.M)


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCE.sub("", text))]


def faults(line, whole):
    words, rest = command_of(line)
    if words in GROUPS and re.match(r"[a-z]", rest):
        return [f"{line}: no such command"]
    if unknown := set(OPTION.findall(rest)) - options_of(words):
        return [f"{line}: no option {min(unknown)}"]
    if whole and not re.search(r"\[|\.\.\.|--help", rest):  # A synopsis cannot be parsed.
        try:
            typed = COMMANDS[words].make_context("vbiopsy", shlex.split(rest)).params
        except Exception as error:
            return [f"{line}: {error!r}"]
        return [f"{line}: {name} is missing" for name in REQUIRED.get(words, ()) if not typed[name]]
    return []


@pytest.mark.parametrize(
    "line", ["trian scorers", "train scorer", "run a.csv --output b", "run a.csv", "run a.csv --out b --seed one"]
)
def test_a_wrong_command_line_is_noticed(line):
    (found,) = shell_lines(f"```sh\nvbiopsy {line}\n```")
    assert faults(found, whole=True)


@each_page
def test_command_lines_parse(page):
    found = [fault for line in shell_lines(read(page)) for fault in faults(line, whole=True)]
    mentioned = [span.removeprefix("vbiopsy ") for span in spans(read(page)) if span.startswith("vbiopsy ")]
    assert found + [fault for line in mentioned for fault in faults(line, whole=False)] == []


@each_page
def test_options_belong_to_a_command_or_script_that_the_page_names(page):
    text = read(page)
    named = {command_of(line.removeprefix("vbiopsy "))[0] for line in shell_lines(text) + spans(text)}
    known = set().union(*(options_of(words) for words in COMMANDS if words in named or words[:-1] in named - {()}))
    of_scripts = {
        option
        for script in re.findall(r"(?:benchmarks|pipelines)/\w+\.py", text)
        for option in OPTION.findall(read(ROOT / script))
    }
    given = {option for span in spans(text) if span.startswith("--") for option in OPTION.findall(span)}
    assert given - known - of_scripts - OF_EVERY_PIPELINE == set()


@each_page
def test_links_to_headings_lead_to_one(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.+)", FENCE.sub("", read(path)), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", read(page))
    assert [(file, name) for file, name in links if name not in anchors(page.parent / (file or page.name))] == []


def test_the_python_page_has_every_public_name():
    text = read(ROOT / "docs/reference/python.md")
    assert [name for name in vbiopsy.__all__ if not re.search(rf"`{name}\b", text)] == []


def test_the_generated_pages_are_those_of_the_code_and_have_every_command():
    folder = ROOT / "docs/reference"
    for name, page in runpy.run_path(str(folder / "generate.py"))["PAGES"].items():
        assert read(folder / name) == page(), "run `make reference`"
    listed = {tuple(heading.split()) for heading in re.findall(r"^## (.+)", read(folder / "commands.md"), re.M)}
    assert COMMANDS.keys() - GROUPS - listed == {("config",)}


def test_the_start_is_short_and_every_page_is_in_its_parts_list():
    assert sum(len(read(page).split()) for page in (ROOT / "docs/start").glob("*.md")) <= 3500
    for page in (ROOT / "docs").glob("*/*.md"):
        index = ROOT / "README.md" if page.parent.name == "start" else page.with_name("README.md")
        assert page == index or f"{page.name})" in read(index), page


def test_the_outputs_page_has_every_stored_format():
    source = "\n".join(map(read, (ROOT / "vbiopsy").rglob("*.py")))
    formats = set(re.findall(r'FORMAT\b.* = "vbiopsy (.+)"', source))
    assert "pack" in formats
    assert formats - set(spans(read(ROOT / "docs/reference/outputs.md"))) == set()


@pytest.mark.parametrize("group", GROUPS, ids=lambda words: " ".join(("vbiopsy", *words)))
def test_help_gives_each_command_a_whole_sentence(group):
    shown = cli.vbiopsy(*group, "--help").output
    for name in COMMANDS[group].commands:
        assert re.search(rf"^  {name}  +[A-Z].*[^.]\.$", shown, re.M), name
