"""The `vbiopsy` command. Modules here import their workflow only when it is called, to keep --help quick."""

import logging
import sys
from collections.abc import Callable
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
from vbiopsy.cli.sections import Sections
from vbiopsy.core.errors import InputError

app = typer.Typer(
    name="vbiopsy",
    cls=Sections,
    help="Virtual biopsy: from breast DCE-MRI to synthetic H&E tiles and their scores. For research, not diagnosis.",
    epilog="Exit status: 0 all well, 1 some patients or files failed and the rest were done, 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
train = typer.Typer(cls=Sections, help="Train a network of your own.", no_args_is_help=True)


def _section(group: typer.Typer, heading: str, commands: dict[str, Callable[..., None] | typer.Typer]) -> None:
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            group.add_typer(command, name=name, rich_help_panel=heading)
        else:
            group.command(name, rich_help_panel=heading)(command)


def _use_declared_options(group: typer.Typer, words: tuple[str, ...] = ()) -> None:
    """Until every app has its options.py."""
    import importlib
    from pathlib import Path

    from vbiopsy.runs.command_line import typer_command
    from vbiopsy.runs.options import Options

    declared: dict[str, type[Options]] = {}
    root = Path(__file__).parents[2]
    for file in root.glob("vbiopsy/apps/**/options.py"):
        if "COMMAND = " in file.read_text(encoding="utf-8"):
            try:
                module = importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
            except Exception as error:
                print(f"{file}: {error!r}", file=sys.stderr)
                continue
            kinds = [kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, Options)]
            declared |= {kind.COMMAND: kind for kind in kinds if hasattr(kind, "COMMAND")}
    for each in group.registered_commands:
        name = " ".join([*words, each.name or each.callback.__name__])  # type: ignore[union-attr]
        if name in declared:
            each.name, each.callback = name.split()[-1], typer_command(declared[name])
    for inner in group.registered_groups:
        _use_declared_options(inner.typer_instance, (*words, inner.name))  # type: ignore[arg-type]


_section(
    app,
    "A virtual biopsy study",
    {
        "demo": cohorts.demo,
        "cohort": intake.cohort,
        "check": intake.check,
        "run": cohorts.run,
        "explore": explore.explore,
        "config": settings.config,
    },
)
_section(app, "MRI", {"segment": cohorts.segment, "radiomics": cohorts.radiomics})
_section(
    app,
    "Slides and tiles",
    {
        "embed": embed.embed,
        "reconstruct": scoring.reconstruct,
        "score": scoring.score,
        "classify": ensembles.classify,
        "detect": detection.detect,
        "cores": ensembles.cores,
    },
)
_section(
    app,
    "Statistics",
    {
        "crossval": crossval.crossval,
        "survival": survival.survival,
        "network": network.network,
        "screen": screen.screen,
        "evaluate": classifiers.evaluate,
    },
)
_section(
    app,
    "Groups of commands, each with its own --help",
    {"models": models.app, "train": train, "explain": explain.app, "search": search.app},
)
_section(
    train,
    "For a virtual biopsy",
    {
        "segmenter": train_segmenter.train_segmenter,
        "generator": train_generator.generator,
        "scorers": scoring.train_scorers,
    },
)
_section(
    train,
    "For `classify` and `detect`",
    {
        "classifier": classifiers.train_classifier,
        "ensemble": ensembles.train_ensemble,
        "augmented": ensembles.train_augmented,
        "detector": detection.train_detector,
    },
)
_section(train, "For `explain`", {"mapper": counterfactuals.train_mapper, "normalizer": train_normalizer.normalizer})
_section(explain.app, "Labels and tiles", {"transition": explain.transition, "between": explain.between})
_section(
    explain.app,
    "A model",
    {
        "descent": explain.descent,
        "audit": explain.audit,
        "attention": explain.attention,
        "cam": counterfactuals.cam,
        "counterfactual": counterfactuals.counterfactual,
    },
)
_section(explain.app, "A patient's virtual biopsy", {"patient": explain.patient, "radiomic": explain.radiomic})
_section(
    explain.app, "Reader studies", {"reader-sheet": readers.reader_sheet, "reader-results": readers.reader_results}
)
_use_declared_options(app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"vbiopsy {version('vbiopsy')}")
        raise typer.Exit


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage())


@app.callback()
def _options(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    logger, handler = logging.getLogger("vbiopsy"), _Echo()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))


def main() -> None:
    try:
        app()
    except InputError as error:
        typer.secho(f"error: {error}", err=True, fg="red")
        sys.exit(2)
    except OSError as error:
        typer.secho(f"error: {error}; put that right and repeat the command", err=True, fg="red")
        sys.exit(2)
