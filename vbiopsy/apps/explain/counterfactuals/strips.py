"""Patch groups and Grad-CAM maps as strips."""

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from scipy.stats import rankdata

from vbiopsy.apps.explain.counterfactuals.cam import Cam, attention, on_tile
from vbiopsy.apps.explain.counterfactuals.groups import PatchGroup
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.strips import Strip, scored_strip

HIDDEN_SHARES = np.linspace(0, 0.5, 5)
OPACITY = 0.55
HEAT, MOST_HIDDEN, LEAST_HIDDEN = "Grad-CAM", "most attended hidden", "least attended hidden"


def with_heat(tiles: np.ndarray, heat: np.ndarray, opacity: np.ndarray | float = OPACITY) -> np.ndarray:
    """Blue for 0 to red for 1, over tiles that lose their own color as the map comes in."""
    weight = np.reshape(opacity, (-1, 1, 1, 1))
    faded = tiles + (tiles.mean(axis=-1, keepdims=True) - tiles) * weight / OPACITY
    return (faded * (1 - weight) + 255 * colormaps["turbo"](0.08 + 0.82 * heat)[..., :3] * weight).astype(np.uint8)


def group_strips(
    group: PatchGroup, predictor: Predictor, judge: Predictor | None, real: np.ndarray | None
) -> list[Strip]:
    """The edit above its heat maps."""
    scores = {predictor.name: predictor.score(group.outputs)}
    scores |= {judge.name: judge.score(judge.outputs(group.tiles))} if judge else {}
    title = f"To {'high' if group.signal > 0 else 'low'} {predictor.label}"
    return [
        Strip(title, group.strengths, group.tiles, pd.DataFrame(scores), "{:.0%}", real),
        scored_strip(HEAT, group.strengths, with_heat(group.tiles, group.heat), [], "{:.0%}"),
    ]


def cam_strips(predictor: Predictor, tile: np.ndarray, cam: Cam) -> list[Strip]:
    """The map fading in, and two strips that check it by hiding places in its order.

    If the map is true to the model, hiding the most attended places lowers the score more than hiding the least.
    """
    evidence, heat = cam.evidence[0].cpu().numpy(), on_tile(attention(cam.evidence), len(tile)).cpu().numpy()
    opacities = np.linspace(0, OPACITY, len(HIDDEN_SHARES))
    strips = [scored_strip(HEAT, opacities, with_heat(tile[None], heat, opacities), [], "opacity {:.0%}")]
    for name, order in (MOST_HIDDEN, -evidence), (LEAST_HIDDEN, evidence):
        ranks = rankdata(order, "ordinal").reshape(order.shape) / order.size
        hidden = (
            on_tile(torch.from_numpy(ranks), len(tile), outside=1).numpy()[..., None]
            <= HIDDEN_SHARES[:, None, None, None]
        )
        tiles = np.where(hidden, tile.mean(axis=(0, 1)), tile).astype(np.uint8)
        strips.append(scored_strip(name, HIDDEN_SHARES, tiles, [predictor], "{:.0%}"))
    return strips
