"""The `vbiopsy` command. Modules here import their workflow only when it is called, to keep --help quick."""

import sys
from typing import Annotated

import typer

from vbiopsy.cli import (
    classifiers,
    cohorts,
    counterfactuals,
    crossval,
    detection,
    embed,
    ensembles,
    explain,
    explore,
    intake,
    models,
    network,
    readers,
    scoring,
    screen,
    search,
    settings,
    survival,
    train_generator,
    train_normalizer,
    train_segmenter,
)
from vbiopsy.core.errors import InputError

app = typer.Typer(
    name="vbiopsy",
    help="Virtual biopsy: from breast DCE-MRI to a synthetic H&E tile and its scores. For research, not diagnosis.",
    epilog="Exit status: 0 all well, 1 some patients failed and the rest were done, 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
train = typer.Typer(help="Train a segmenter, a generator or scorers.", no_args_is_help=True)

app.command()(intake.cohort)
app.command()(intake.check)
app.command()(cohorts.demo)
app.command()(cohorts.run)
app.command()(cohorts.segment)
app.command()(cohorts.radiomics)
app.command()(embed.embed)
app.command()(crossval.crossval)
app.command()(survival.survival)
app.command()(network.network)
app.command()(scoring.reconstruct)
app.command()(scoring.score)
app.command()(ensembles.classify)
app.command()(ensembles.cores)
app.command()(detection.detect)
app.command()(classifiers.evaluate)
app.command()(explore.explore)
app.command()(screen.screen)
app.command()(settings.config)
explain.app.command()(counterfactuals.cam)
explain.app.command()(counterfactuals.counterfactual)
explain.app.command()(readers.reader_sheet)
explain.app.command()(readers.reader_results)
app.add_typer(explain.app, name="explain")
app.add_typer(search.app, name="search")
app.add_typer(models.app, name="models")
train.command("scorers")(scoring.train_scorers)
train.command("segmenter")(train_segmenter.train_segmenter)
train.command("generator")(train_generator.generator)
train.command("classifier")(classifiers.train_classifier)
train.command("ensemble")(ensembles.train_ensemble)
train.command("augmented")(ensembles.train_augmented)
train.command("detector")(detection.train_detector)
train.command("mapper")(counterfactuals.train_mapper)
train.command("normalizer")(train_normalizer.normalizer)
app.add_typer(train, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"vbiopsy {version('vbiopsy')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except InputError as error:
        typer.secho(f"error: {error}", err=True, fg="red")
        sys.exit(2)
    except OSError as error:
        typer.secho(f"error: {error}; put that right and repeat the command", err=True, fg="red")
        sys.exit(2)
