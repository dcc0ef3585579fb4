"""`vbiopsy explain reader-sheet` and `vbiopsy explain reader-results`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.apps.readers.settings import SheetSettings
from vbiopsy.cli import options
from vbiopsy.runs.present import finish

Features = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A thing to look for, as 'necrosis' or 'tubules=1,2,3'; may be repeated."),
]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The column of true classes.", show_default="label")]


def reader_sheet(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of images, with a subfolder for each class.")],
    out: options.Out,
    labels: Annotated[Path | None, Option(metavar="TABLE", help="The classes, instead of subfolders.")] = None,
    target: Target = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients, cases or slides.")] = None,
    compare: Annotated[bool, Option("--compare", help=SheetSettings.model_fields["compare"].description)] = False,
    reference: Annotated[str | None, options.setting(SheetSettings, "reference", "NAME")] = None,
    question: Annotated[str | None, options.setting(SheetSettings, "question", "TEXT")] = None,
    feature: Features = None,
    items: Annotated[int | None, options.setting(SheetSettings, "items", "N")] = None,
    per_group: Annotated[int | None, options.setting(SheetSettings, "per_group", "N")] = None,
    px: Annotated[int | None, options.setting(SheetSettings, "px", "N")] = None,
    seed: options.Seed = None,
) -> None:
    """Make a blinded, shuffled sheet for readers.

    Send them DIR/for-readers, and keep DIR/key.
    """
    from vbiopsy.apps.readers.sheet import explain_reader_sheet

    result = explain_reader_sheet(
        images,
        out=out,
        labels=labels,
        target=target,
        group=group,
        compare=compare,
        reference=reference,
        question=question,
        features=feature or (),
        items=items,
        per_group=per_group,
        px=px,
        seed=seed,
    )
    finish(result)


def reader_results(
    answers: Annotated[list[Path], Argument(metavar="ANSWERS...", help="The readers' files, or folders of them.")],
    key: Annotated[Path, Option(metavar="PATH", help="The folder of the sheet, or your own table of the cases.")],
    out: options.Out,
    after: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder of second readings; may be repeated.")
    ] = None,
    target: Target = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class to be detected.", show_default="the plainly high or positive one"),
    ] = None,
    feature: Features = None,
    test: Annotated[str, Option(help="auto, fisher or chi-square.")] = "auto",
    seed: options.Seed = None,
) -> None:
    """Unblind the readers' answers and test them.

    It gives AUROCs, features by class, odds ratios and preferences.
    """
    from vbiopsy.apps.readers.results import explain_reader_results

    result = explain_reader_results(
        answers,
        key=key,
        out=out,
        after=after or (),
        target=target,
        positive=positive,
        features=feature or (),
        test=test,  # type: ignore[arg-type]  # checked there
        seed=seed,
    )
    finish(result)
