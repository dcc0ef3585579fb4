"""The batch-effect audit: principal components of a model's gradients, and how much of the prediction is stain."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.apps.explain.limits import COMPONENTS, LEAST_AUDITED
from vbiopsy.apps.explain.methods.descent import unit_rows
from vbiopsy.apps.explain.methods.directions import Direction, one_deviation
from vbiopsy.apps.explain.methods.drawing import changed_tiles
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.restaining import StainSwing, color_change, recolor, restain, stain_swing
from vbiopsy.apps.explain.methods.strips import IN_SD, Strip, both_ways, draw_strip, scored_strip
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.stats.bootstrap import Estimate, ratio_of_means

STAIN_DRIVEN_FROM = 0.5
"""The rule: a model is stain-driven if its stain swing is this many standard deviations, or more."""
REACH_DEVIATIONS = 2.0
MOST_RESTAINED = 128


@dataclass(frozen=True, eq=False)
class ComponentTest:
    effect: float
    """Mean change of the model's output between the two ends of the component."""
    stain_share: Estimate
    """The share of it that the component's change of mean color brings about alone."""
    color_step: np.ndarray
    """That change of color, for one standard deviation."""


@dataclass(frozen=True, eq=False)
class Audit:
    """Components are ranked by contribution, and point toward a higher prediction."""

    directions: tuple[Direction, ...]
    contributions: np.ndarray
    """Each component's share of the difference between the mean gradients toward the two ends."""
    variances: np.ndarray
    """Each component's share of the gradients' sum of squares."""
    tests: tuple[ComponentTest, ...]
    """Of the first few components."""
    swing: StainSwing

    @property
    def stain_driven(self) -> bool:
        # Not by the components: tissue classes differ in color too, and also have one that dominates.
        return self.swing.size.value >= STAIN_DRIVEN_FROM


def audit_model(
    predictor: Predictor, features: np.ndarray, real: np.ndarray | None = None, tested: int = 1, seed: int = 0
) -> Audit:
    """`features` [n, d] are a random sample of what the model is used on, and `real` some of their tiles, if any."""
    distinct = len(np.unique(features, axis=0))
    if distinct < LEAST_AUDITED:
        raise InputError(f"an audit needs at least {LEAST_AUDITED} different tiles, and got {distinct}; give more")
    parts = track(np.array_split(features, -(-len(features) // 16)), "Taking gradients")
    gradients = np.vstack([predictor.gradients(part, part)[1] for part in parts])
    if not gradients.any():
        raise InputError(f"{predictor.label} is the same for all tiles, so there is nothing to audit; check the model")
    axes, contributions, variances = rank_components(gradients)
    directions = tuple(
        Direction(f"component {rank}", one_deviation(axis, features), f"toward a higher {predictor.label}")
        for rank, axis in enumerate(axes, start=1)
    )
    some = features[:MOST_RESTAINED]
    drawn = predictor.pack.reconstruct(some, together=True)
    tests = tuple(_test_component(predictor, some, drawn, one, seed) for one in directions[:tested])
    return Audit(
        directions, contributions, variances, tests, stain_swing(predictor, drawn if real is None else real, seed)
    )


def rank_components(gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes [k, d], their contributions and their shares of the variance.

    The gradients toward the two ends are each other's negatives, so together they need no centering. Each is given
    unit length, or a few steep tiles would decide.
    """
    units = unit_rows(gradients)
    _, lengths, axes = np.linalg.svd(units, full_matrices=False)
    kept = min(COMPONENTS, int((lengths > 1e-5 * lengths[0]).sum()))
    means = axes[:kept] @ units.mean(axis=0)
    order = np.argsort(-np.abs(means), kind="stable")
    oriented = axes[order] * np.where(means[order] < 0, -1, 1)[:, None]
    return oriented, np.abs(means[order]) / np.abs(means).sum(), lengths[order] ** 2 / (lengths**2).sum()


def component_strip(name: str, predictor: Predictor, start: np.ndarray, direction: Direction, steps: int) -> Strip:
    positions = both_ways(REACH_DEVIATIONS, steps)
    return draw_strip(name, predictor.pack, start, direction.walk(start, positions), positions, [predictor], IN_SD)


def recolored_strip(drawn: Strip, predictor: Predictor, test: ComponentTest) -> Strip:
    """The middle tile of a component's strip, given the component's color and nothing else."""
    tiles = np.array([recolor(drawn.tiles[len(drawn.tiles) // 2], at * test.color_step) for at in drawn.positions])
    return scored_strip("The same, only recolored", drawn.positions, tiles, [predictor], IN_SD)


def restained_strip(name: str, predictor: Predictor, tile: np.ndarray, swing: StainSwing, steps: int) -> Strip:
    positions = both_ways(1, steps)
    tiles = np.array([restain(tile, at * swing.direction) for at in positions])
    return scored_strip(name, positions, tiles, [predictor], "{:+.2f}")


def _test_component(
    predictor: Predictor, features: np.ndarray, drawn: np.ndarray, direction: Direction, seed: int
) -> ComponentTest:
    step = REACH_DEVIATIONS * direction.step
    low, high = (changed_tiles(predictor.pack, features, features + sign * step) for sign in (-1, 1))
    effects, change = predictor.outputs(high) - predictor.outputs(low), color_change(low, high) / 2
    by_color = predictor.outputs(recolor(drawn, change)) - predictor.outputs(recolor(drawn, -change))
    # Over so long a step, a minor component may lower the output although its gradient raises it.
    sign = np.sign(effects.mean())
    share = ratio_of_means(sign * by_color, sign * effects, seed) if sign else Estimate(0.0, 0.0, 0.0)
    return ComponentTest(float(effects.mean()), share, change / REACH_DEVIATIONS)
