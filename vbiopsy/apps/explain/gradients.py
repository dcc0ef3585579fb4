"""`vbiopsy explain descent` and `attention`: walks that a model's gradients steer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.inputs import Examples, Reader
from vbiopsy.apps.explain.methods.descent import Stuck, descend, vary_separately
from vbiopsy.apps.explain.methods.predictors import Predictor, TorchModel
from vbiopsy.apps.explain.methods.strips import Sheet, Strip, both_ways, draw_strip
from vbiopsy.apps.explain.models import Classifier, choose_predictor, distinctly_named
from vbiopsy.apps.explain.report.walks import attention_sections, descent_sections
from vbiopsy.apps.explain.results import Explanation, Page, check_outputs, conclude, ends_of_strips
from vbiopsy.apps.explain.settings import AttentionSettings, DescentSettings
from vbiopsy.apps.explain.sheets import write_sheets
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.settings import checked_options
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import Status


@command
def explain_descent(
    input: Path | str,
    *,
    out: Path | str,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Change tiles toward a model's low and its high prediction. Further keywords are `DescentSettings`."""
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(DescentSettings, "explain descent", **options)
    config, opened = open_pack(config, out)
    predictor = choose_predictor(opened, score=score, classifier=classifier, model=model, positive=positive)
    positions, title = both_ways(settings.reach, settings.steps), f"From low to high {predictor.name}"

    def strips(start: np.ndarray) -> list[Strip]:
        path = descend(predictor, start, settings.reach, settings.steps)
        return [draw_strip(title, opened, start, path, positions, [predictor])]

    with ResultsFolder(out, "explain descent") as folder:
        check_outputs(folder)
        starts = Reader(opened, config, out, roi, mpp).sample(input, settings.examples)
        statuses = list(starts.statuses)
        written = write_sheets(folder, _sheets(starts, strips, [predictor], statuses))
        ends = ends_of_strips(written.steps).drop(columns=["strip", "score"])
        summary = ends.set_axis(["tile", "low", "unchanged", "high"], axis=1)
        low, unchanged, high = summary[["low", "unchanged", "high"]].median()
        headline = (
            f"From a median of {unchanged:.3g}, descent took {predictor.name} down to {low:.3g} and up to {high:.3g}."
        )
        sections = descent_sections(headline, summary, written.blocks, settings.reach)
        page = Page(f"What raises {predictor.name}", headline, sections, statuses, starts.notes)
        return conclude(folder, config, settings, opened, [predictor], written, summary, page)


@command
def explain_attention(
    input: Path | str,
    *,
    out: Path | str,
    score: str | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Vary a MIL model's attention and its prediction separately. Further keywords are `AttentionSettings`."""
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(AttentionSettings, "explain attention", **options)
    config, opened = open_pack(config, out)
    chosen = choose_predictor(opened, score=score, model=model, positive=positive)
    if chosen.attention is None:
        raise InputError("the model has no attention to vary; give its function, as in TorchModel(..., attention=f)")
    predictor, attention = pair = distinctly_named([chosen, chosen.attention])
    levels = both_ways(settings.grid // 2, settings.grid)

    def strips(start: np.ndarray) -> list[Strip]:
        grid = vary_separately(attention, predictor, start, settings.reach, settings.grid)
        return [
            draw_strip(f"attention {level:+.0f}", opened, start, row, levels, pair, "prediction {:+.0f}")
            for level, row in zip(levels[::-1], grid[::-1], strict=True)
        ]

    with ResultsFolder(out, "explain attention") as folder:
        check_outputs(folder)
        starts = Reader(opened, config, out, roi, mpp).sample(input, settings.examples)
        statuses = list(starts.statuses)
        written = write_sheets(folder, _sheets(starts, strips, pair, statuses))
        summary = _separation(written.steps, settings.grid)
        drift = summary[["prediction_drift", "attention_drift"]].to_numpy().mean()
        headline = (
            f"Varied attention and {predictor.name} apart. The one that was held drifted by {drift:.0%} of its range."
        )
        sections = attention_sections(headline, summary, written.blocks)
        page = Page(f"Attention and {predictor.name}", headline, sections, statuses, starts.notes)
        return conclude(folder, config, settings, opened, pair, written, summary, page)


def _sheets(
    starts: Examples, strips: Callable[[np.ndarray], list[Strip]], predictors: list[Predictor], statuses: list[Status]
) -> Iterator[Sheet]:
    """A tile from which the gradients lead nowhere is noted in `statuses`, and the rest are drawn."""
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
    statuses[:] = [status for status in statuses if status.patient not in {one.patient for one in stuck}] + stuck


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
