"""`vbiopsy explain transition` and `between`: walks along straight lines in the feature space."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.fitting import fit_directions
from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.directions import DIRECTIONS_FILE, Direction, load_directions, save_directions
from vbiopsy.apps.explain.methods.predictors import Predictor, TorchModel
from vbiopsy.apps.explain.methods.strips import IN_SD, Sheet, both_ways, draw_strip
from vbiopsy.apps.explain.models import (
    MOST_UNASKED_SCORES,
    Classifier,
    as_list,
    distinctly_named,
    shown_predictors,
)
from vbiopsy.apps.explain.report.walks import between_sections, transition_sections
from vbiopsy.apps.explain.results import Explanation, Page, check_outputs, conclude, ends_of_strips
from vbiopsy.apps.explain.settings import StripSettings, TransitionSettings
from vbiopsy.apps.explain.sheets import write_sheets
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.core.settings import checked_options
from vbiopsy.inputs.names import position_of
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack

TOGETHER = "together"


@command
def explain_transition(
    input: Path | str,
    *,
    out: Path | str,
    labels: Path | str | None = None,
    target: str | Sequence[str] = (),
    positive: str | Sequence[str] = (),
    group: str | None = None,
    directions: Path | str | None = None,
    start: Path | str | None = None,
    score: str | Sequence[str] = (),
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Fit a direction to each `target` of labelled tiles, slides, bags or vectors, and draw tiles along it.

    With saved `directions` nothing is fitted, and `target` picks among them. Tiles start from `start`, or else from
    `input`. Further keywords are `TransitionSettings`, such as `reach=3`.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(TransitionSettings, "explain transition", **options)
    config, opened = open_pack(config, out)
    targets, positives = as_list(target), as_list(positive)
    scorers = shown_predictors(opened, scores=score, classifier=classifier, model=model, positives=positives)
    reader = Reader(opened, config, out, roi, mpp)
    with ResultsFolder(out, "explain transition") as folder:
        if directions is not None:
            folder.protect(Path(directions, DIRECTIONS_FILE))
        check_outputs(folder, DIRECTIONS_FILE, "regressions.csv")
        starts = None if start is None else Reader(opened, config, out).sample(start, settings.examples)
        if directions is None:
            labelled = reader.labelled(input, labels, targets, group)
            walked, fits = fit_directions(labelled, positives, settings.folds, config.seed)
            read = [labelled.examples, *([starts] if starts else [])]
            starts = starts or labelled.examples.some(settings.examples, config.seed)
        else:
            if labels or group or start:
                raise InputError("saved directions are walked from INPUT; leave out --labels, --group and --start")
            walked, fits = _chosen(load_directions(directions, opened.space), targets), pd.DataFrame()
            read = [starts := reader.sample(input, settings.examples)]
        scorers = distinctly_named(scorers or [one.predictor(opened) for one in walked if one.logistic])
        rows = list(walked)
        if len(targets) == len(walked) > 1:
            rows.append(Direction(TOGETHER, np.sum([one.step for one in walked], axis=0)))
        written = write_sheets(folder, _transitions(starts, rows, opened, scorers, settings))
        save_directions(walked, opened.space, folder.claim(DIRECTIONS_FILE))
        summary = _moves(written.steps)
        headline = f"Drew {len(starts)} × {len(rows)} transitions (tiles × directions)."
        sections = transition_sections(fits, summary, written.blocks, settings.reach, together=len(rows) > len(walked))
        statuses, notes = [one for part in read for one in part.statuses], [one for part in read for one in part.notes]
        if len(fits):
            folder.write_table("regressions.csv", fits)
        page = Page("Transitions", headline, sections, statuses, notes)
        return conclude(folder, config, settings, opened, scorers, written, summary, page)


@command
def explain_between(
    first: Path | str,
    second: Path | str,
    *,
    out: Path | str,
    score: str | Sequence[str] = (),
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | Sequence[str] = (),
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    steps: int | None = None,
    config: ConfigSource = None,
    device: str | None = None,
) -> Explanation:
    """Draw the way from one tile to another, and back. A slide, bag, folder or table stands for its mean vector."""
    config = resolve_config(config, pack=pack, device=device)
    settings = checked_options(StripSettings, "explain between", steps=steps)
    shares = np.linspace(0, 1, settings.steps)
    config, opened = open_pack(config, out)
    scorers = shown_predictors(opened, scores=score, classifier=classifier, model=model, positives=as_list(positive))
    with ResultsFolder(out, "explain between") as folder:
        check_outputs(folder)
        one, other = map(Reader(opened, config, out, roi, mpp).single, (first, second))
        if not scorers:
            gaps = opened.score(np.vstack([one.features, other.features])).diff().iloc[1].abs()
            scorers = shown_predictors(opened, scores=list(gaps.nlargest(MOST_UNASKED_SCORES).index))
        names = (one.names[0], other.names[0]) if one.names != other.names else ("first", "second")
        strips = []
        for begin, end, title in (one, other, " to ".join(names)), (other, one, " to ".join(names[::-1])):
            start = begin.features[0]
            changed = Direction(title, end.features[0] - start).walk(start, shares)
            strips.append(draw_strip(title, opened, start, changed, shares, scorers, "{:.0%}", begin.real(0)))
        written = write_sheets(folder, [Sheet.of("between", strips, scorers)])
        headline, sections = f"Drew the way from {names[0]} to {names[1]}, and back.", between_sections(written.blocks)
        page = Page("Between two tiles", headline, sections, one.statuses + other.statuses, one.notes + other.notes)
        return conclude(folder, config, settings, opened, scorers, written, ends_of_strips(written.steps), page)


def _chosen(saved: Sequence[Direction], names: Sequence[str]) -> list[Direction]:
    known = [direction.name for direction in saved]
    return [saved[row] for row in dict.fromkeys(position_of(name, known, "directions") for name in names or known)]


def _transitions(
    starts: Examples,
    directions: Sequence[Direction],
    pack: Pack,
    scorers: Sequence[Predictor],
    settings: TransitionSettings,
) -> Iterator[Sheet]:
    positions = both_ways(settings.reach, settings.steps)
    for row in track(range(len(starts)), "Drawing transitions"):
        start, strips = starts.features[row], []
        for direction in directions:
            own = [scorer for scorer in scorers if scorer.name == direction.name]
            shown = own if own and len(scorers) > MOST_UNASKED_SCORES else scorers
            changed = direction.walk(start, positions)
            strips.append(draw_strip(direction.name, pack, start, changed, positions, shown, IN_SD, starts.real(row)))
        yield Sheet.of(starts.names[row], strips, scorers)


def _moves(steps: pd.DataFrame) -> pd.DataFrame:
    """`direction, score, low, unchanged, high, share_rising`: means over the tiles."""
    ends = ends_of_strips(steps).rename(columns={"strip": "direction"})
    ends["share_rising"] = ends["last"] > ends["first"]
    means = ends.drop(columns="sheet").groupby(["direction", "score"], sort=False).mean().reset_index()
    return means.rename(columns={"first": "low", "middle": "unchanged", "last": "high"})
