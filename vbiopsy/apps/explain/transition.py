"""`vbiopsy explain transition` and `between`: walks along straight lines in the feature space."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.fitting import fit_directions
from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.directions import DIRECTIONS_FILE, Direction, load_directions, save_directions
from vbiopsy.apps.explain.methods.predictors import Predictor, pack_predictor
from vbiopsy.apps.explain.methods.strips import IN_SD, Sheet, both_ways, draw_strip
from vbiopsy.apps.explain.models import (
    MOST_UNASKED_SCORES,
    distinctly_named,
    shown_predictors,
)
from vbiopsy.apps.explain.options import BetweenOptions, TransitionOptions
from vbiopsy.apps.explain.report.walks import between_sections, transition_sections
from vbiopsy.apps.explain.results import Explaining, Explanation, ends_of_strips
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.inputs.names import position_of
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack

TOGETHER = "together"


@command
def explain_transition(options: TransitionOptions) -> Explanation:
    options, pack = with_pack(options)
    scorers = shown_predictors(options, pack)
    reader = Reader.of(options, pack)
    with Explaining(options, pack, "regressions.csv") as folder:
        if options.directions is not None:
            folder.protect(options.directions / DIRECTIONS_FILE)
        folder.check(DIRECTIONS_FILE)
        starts = None
        if options.start is not None:
            starts = Reader(pack, options.config, options.out).sample(options.start, options.examples)
        if options.directions is None:
            labelled = reader.labelled(options.input, options.labels, options.target, options.group)
            walked, fits = fit_directions(labelled, options.positive, options.folds, options.seed)
            folder.noting(labelled.examples)
            starts = folder.noting(starts) if starts else labelled.examples.some(options.examples, options.seed)
        else:
            if options.labels or options.group or options.start:
                raise InputError("saved directions are walked from INPUT; leave out --labels, --group and --start")
            walked = _chosen(load_directions(options.directions, pack.space), options.target)
            fits = pd.DataFrame()
            starts = folder.noting(reader.sample(options.input, options.examples))
        scorers = distinctly_named(scorers or [one.predictor(pack) for one in walked if one.logistic])
        rows = list(walked)
        if len(options.target) == len(walked) > 1:
            rows.append(Direction(TOGETHER, np.sum([one.step for one in walked], axis=0)))
        pictures = folder.draw(_transitions(starts, rows, pack, scorers, options))
        save_directions(walked, pack.space, folder.claim(DIRECTIONS_FILE))
        summary = _moves(folder.steps)
        headline = f"Drew {len(starts)} × {len(rows)} transitions (tiles × directions)."
        sections = transition_sections(fits, summary, pictures, options.reach, together=len(rows) > len(walked))
        if len(fits):
            folder.write_table("regressions.csv", fits)
        return folder.conclude("Transitions", headline, sections, summary, scorers)


@command
def explain_between(options: BetweenOptions) -> Explanation:
    options, pack = with_pack(options)
    scorers = shown_predictors(options, pack)
    shares = np.linspace(0, 1, options.steps)
    with Explaining(options, pack) as folder:
        one, other = (folder.noting(Reader.of(options, pack).single(path)) for path in (options.first, options.second))
        if not scorers:
            gaps = pack.score(np.vstack([one.features, other.features])).diff().iloc[1].abs()
            widest = list(gaps.nlargest(MOST_UNASKED_SCORES).index)
            scorers = distinctly_named([pack_predictor(pack, name) for name in widest])
            folder.settle(score=widest)
        names = (one.names[0], other.names[0]) if one.names != other.names else ("first", "second")
        strips = []
        for begin, end, title in (one, other, " to ".join(names)), (other, one, " to ".join(names[::-1])):
            start = begin.features[0]
            changed = Direction(title, end.features[0] - start).walk(start, shares)
            strips.append(draw_strip(title, pack, start, changed, shares, scorers, "{:.0%}", begin.real(0)))
        pictures = folder.draw([Sheet.of("between", strips, scorers)])
        headline = f"Drew the way from {names[0]} to {names[1]}, and back."
        sections = between_sections(pictures)
        return folder.conclude("Between two tiles", headline, sections, ends_of_strips(folder.steps), scorers)


def _chosen(saved: Sequence[Direction], names: Sequence[str]) -> list[Direction]:
    known = [direction.name for direction in saved]
    return [saved[row] for row in dict.fromkeys(position_of(name, known, "directions") for name in names or known)]


def _transitions(
    starts: Examples,
    directions: Sequence[Direction],
    pack: Pack,
    scorers: Sequence[Predictor],
    options: TransitionOptions,
) -> Iterator[Sheet]:
    positions = both_ways(options.reach, options.steps)
    for row in track(range(len(starts)), "Drawing transitions"):
        start = starts.features[row]
        strips = []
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
