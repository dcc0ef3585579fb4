"""`vbiopsy explain descent` and `attention`: walks that a model's gradients steer."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.descent import Stuck, descend, vary_separately
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.strips import Sheet, Strip, both_ways, draw_strip
from vbiopsy.apps.explain.models import choose_predictor, distinctly_named, predictor_of
from vbiopsy.apps.explain.options import AttentionOptions, DescentOptions
from vbiopsy.apps.explain.report.walks import attention_sections, descent_sections
from vbiopsy.apps.explain.results import Explaining, Explanation, ends_of_strips
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.status import Status


@command
def explain_descent(options: DescentOptions) -> Explanation:
    options, pack = with_pack(options)
    predictor = predictor_of(options, pack)
    positions = both_ways(options.reach, options.steps)
    title = f"From low to high {predictor.label}"

    def strips(start: np.ndarray) -> list[Strip]:
        path = descend(predictor, start, options.reach, options.steps)
        return [draw_strip(title, pack, start, path, positions, [predictor])]

    with Explaining(options, pack) as folder:
        starts = folder.noting(Reader.of(options, pack).sample(options.input, options.examples))
        pictures = folder.draw(_sheets(starts, strips, [predictor], folder))
        ends = ends_of_strips(folder.steps).drop(columns=["strip", "score"])
        summary = ends.set_axis(["tile", "low", "unchanged", "high"], axis=1)
        low, unchanged, high = summary[["low", "unchanged", "high"]].median()
        headline = (
            f"From a median of {unchanged:.3g}, descent took {predictor.label} down to {low:.3g} and up to {high:.3g}."
        )
        sections = descent_sections(headline, summary, pictures, options.reach)
        return folder.conclude(f"What raises {predictor.label}", headline, sections, summary, [predictor])


@command
def explain_attention(options: AttentionOptions) -> Explanation:
    options, pack = with_pack(options)
    predictor, attention = pair = _with_attention(options, pack)
    levels = both_ways(options.grid // 2, options.grid)

    def strips(start: np.ndarray) -> list[Strip]:
        grid = vary_separately(attention, predictor, start, options.reach, options.grid)
        return [
            draw_strip(f"attention {level:+.0f}", pack, start, row, levels, pair, "prediction {:+.0f}")
            for level, row in zip(levels[::-1], grid[::-1], strict=True)
        ]

    with Explaining(options, pack) as folder:
        starts = folder.noting(Reader.of(options, pack).sample(options.input, options.examples))
        pictures = folder.draw(_sheets(starts, strips, pair, folder))
        summary = _separation(folder.steps, options.grid)
        drift = summary[["prediction_drift", "attention_drift"]].to_numpy().mean()
        headline = (
            f"Varied attention and {predictor.label} apart. The one that was held drifted by {drift:.0%} of its range."
        )
        sections = attention_sections(headline, summary, pictures)
        return folder.conclude(f"Attention and {predictor.label}", headline, sections, summary, pair)


def _with_attention(options: AttentionOptions, pack: Pack) -> list[Predictor]:
    """The model's prediction, and its attention."""
    if options.score is None and options.model is None:
        raise InputError(f"give --score with one of the pack's ({some_of(pack.score_names) or 'it has none'})")
    chosen = choose_predictor(pack, score=options.score, model=options.model, positive=options.positive)
    if chosen.attention is not None:
        return distinctly_named([chosen, chosen.attention])
    if options.score is None:
        raise InputError("the model has no attention to vary; give its function, as in TorchModel(..., attention=f)")
    raise InputError(
        f"the score {chosen.name} of the pack {pack.name} has no attention to vary: it weighs all tiles alike, as a "
        "ridge regression does; see what raises it with `vbiopsy explain descent`, or train a scorer on bags of tiles "
        "with `vbiopsy train scorers --method attention`"
    )


def _sheets(
    starts: Examples, strips: Callable[[np.ndarray], list[Strip]], predictors: list[Predictor], folder: Explaining
) -> Iterator[Sheet]:
    """A tile from which the gradients lead nowhere gets the status `failed`, and the rest are drawn."""
    stuck = []
    for row in track(range(len(starts)), "Following gradients"):
        try:
            rows = strips(starts.features[row])
        except Stuck as error:
            stuck.append(Status(starts.names[row], "failed", "gradients", str(error)))
            continue
        rows[len(rows) // 2] = replace(rows[len(rows) // 2], real=starts.real(row))
        yield Sheet.of(starts.names[row], rows, predictors)
    if len(stuck) == len(starts):
        raise InputError(f"no tile could be changed ({some_of(starts.names, 3)}): {stuck[0].message}")
    failed = {status.patient for status in stuck}
    folder.statuses = [status for status in folder.statuses if status.patient not in failed] + stuck


def _separation(steps: pd.DataFrame, side: int) -> pd.DataFrame:
    """For each tile, how far each output went, and how far it drifted where it was held, as a share of that."""
    rows = []
    for name, part in steps.groupby("sheet", sort=False):
        prediction, attention = part.iloc[:, -2:].to_numpy().T.reshape(2, side, side)
        row = [name]
        for grid in prediction, attention.T:  # each column is now meant to be constant
            low, high = np.sort(grid.mean(axis=0)[[0, -1]])
            row += [low, high, np.ptp(grid, axis=0).mean() / (high - low or np.nan)]
        rows.append(row)
    columns = [f"{output}_{part}" for output in ("prediction", "attention") for part in ("low", "high", "drift")]
    return pd.DataFrame(rows, columns=["tile", *columns])
