"""The `vbiopsy` command: the list of commands, under the headings of --help."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from vbiopsy.apps.classifiers import options as classifiers
from vbiopsy.apps.data import options as data
from vbiopsy.apps.explain import options as explain
from vbiopsy.apps.explorer import options as explorer
from vbiopsy.apps.generator import options as generator
from vbiopsy.apps.generator.evaluation import options as evaluation
from vbiopsy.apps.models import options as models
from vbiopsy.apps.normalizer import options as normalizer
from vbiopsy.apps.outcomes import options as outcomes
from vbiopsy.apps.readers import options as readers
from vbiopsy.apps.screening import options as screening
from vbiopsy.apps.search import options as search
from vbiopsy.apps.segmenter import options as segmenter
from vbiopsy.apps.slides import options as slides
from vbiopsy.apps.study import options as study
from vbiopsy.cli.sections import Sections
from vbiopsy.core.errors import InputError
from vbiopsy.core.startup import tune_own_process
from vbiopsy.runs.command_line import typer_command
from vbiopsy.runs.default_config import default_config
from vbiopsy.runs.options import Options

COMMANDS: dict[str, list[type[Options]]] = {
    "A virtual biopsy study": [
        study.DemoOptions,
        study.CohortOptions,
        study.CheckOptions,
        study.RunOptions,
        explorer.ExploreOptions,
    ],
    "MRI": [study.SegmentOptions, study.RadiomicsOptions],
    "Slides and tiles": [
        slides.EmbedOptions,
        slides.ReconstructOptions,
        slides.ScoreOptions,
        classifiers.ClassifyOptions,
        slides.DetectOptions,
        classifiers.CoresOptions,
    ],
    "Statistics": [
        study.CrossvalOptions,
        outcomes.SurvivalOptions,
        outcomes.PrognosisOptions,
        outcomes.NetworkOptions,
        screening.ScreenOptions,
        evaluation.EvaluateOptions,
    ],
    "Public cohorts": [data.ListCohortsOptions, data.PullCohortOptions],
    "Packs": [models.ListOptions, models.ShowOptions, models.PullOptions, models.ImportOptions],
    "Training for a virtual biopsy": [
        segmenter.TrainSegmenterOptions,
        generator.TrainGeneratorOptions,
        slides.TrainScorersOptions,
    ],
    "Training for `classify` and `detect`": [
        classifiers.TrainClassifierOptions,
        classifiers.TrainEnsembleOptions,
        classifiers.TrainAugmentedOptions,
        slides.TrainDetectorOptions,
    ],
    "Training for `explain`": [explain.MapperOptions, normalizer.TrainNormalizerOptions],
    "Explaining labels and tiles": [explain.TransitionOptions, explain.BetweenOptions],
    "Explaining a model": [
        explain.DescentOptions,
        explain.AuditOptions,
        explain.AttentionOptions,
        explain.CamOptions,
        explain.CounterfactualOptions,
    ],
    "Explaining a patient's virtual biopsy": [explain.PatientOptions, explain.RadiomicOptions],
    "Reader studies": [readers.ReaderSheetOptions, readers.ReaderResultsOptions],
    "Search": [
        search.AddOptions,
        search.QueryOptions,
        search.MarkersOptions,
        search.PrecisionOptions,
        search.AtlasOptions,
        search.LayersOptions,
    ],
}
GROUPS = {
    "data": "List or pull public cohorts.",
    "models": "List, show, pull or import packs.",
    "train": "Train a network of your own.",
    "explain": "Show what a model has learned, by drawing it.",
    "search": "Find similar tiles in an index that can grow.",
}
HELP = "Virtual biopsy: from breast DCE-MRI to synthetic H&E tiles and their scores. For research, not diagnosis."
EXIT_STATUS = "Exit status: 0 all well, 1 some patients or files failed and the rest were done, 2 bad input or usage."


def make_app(typed: Sequence[str] = ()) -> typer.Typer:
    """With every command, unless `typed` begins with one: declaring all their options would delay it."""
    app = typer.Typer(
        name="vbiopsy",
        cls=Sections,
        help=HELP,
        epilog=EXIT_STATUS,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    groups = {name: typer.Typer(cls=Sections, help=text, no_args_is_help=True) for name, text in GROUPS.items()}
    for name, group in groups.items():
        app.add_typer(group, name=name, rich_help_panel="Groups of commands, each with its own --help")
    headings = {kind: heading for heading, kinds in COMMANDS.items() for kind in kinds}
    named = [kind for kind in headings if kind.COMMAND.split() in (list(typed[:1]), list(typed[:2]))]
    for kind in named or headings:
        first, _, name = kind.COMMAND.rpartition(" ")
        groups.get(first, app).command(name, rich_help_panel=headings[kind])(typer_command(kind))
    app.command(rich_help_panel="A virtual biopsy study")(config)
    return app


def config() -> None:
    """Print every setting with its default, as a file for --config."""
    typer.echo(default_config(), nl=False)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"vbiopsy {version('vbiopsy')}")
        raise typer.Exit


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), flush=True)  # typer.echo would write past the progress display, into its line


def _options(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    logger, handler = logging.getLogger("vbiopsy"), _Echo()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))


def main() -> None:
    tune_own_process()
    try:
        make_app(sys.argv[1:])()
    except InputError as error:
        typer.secho(f"error: {error}", err=True, fg="red")
        sys.exit(2)
    except OSError as error:
        typer.secho(f"error: {error}; put that right and repeat the command", err=True, fg="red")
        sys.exit(2)
