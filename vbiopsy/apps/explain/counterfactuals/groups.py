"""Patch groups: a tile's edit in steps, with the model's heat map at each, and what the edit achieved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vbiopsy.apps.explain.counterfactuals.blending import Blender, change_by_attention, edit_mask, gain
from vbiopsy.apps.explain.counterfactuals.cam import attention, grad_cam, on_tile
from vbiopsy.apps.explain.counterfactuals.mapper import Mapper
from vbiopsy.apps.explain.counterfactuals.settings import Editing
from vbiopsy.apps.explain.methods.drawing import as_saved
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.core.device import full_precision
from vbiopsy.gan.layers import central
from vbiopsy.learn.pixels import to_uint8
from vbiopsy.stats.bootstrap import Estimate, ratio_of_means
from vbiopsy.stats.classification import UNDEFINED, share


@dataclass(frozen=True, eq=False)
class PatchGroup:
    signal: int
    """+1 if the score was to rise, and -1 if it was to fall."""
    strengths: np.ndarray
    tiles: np.ndarray
    """uint8 [steps, h, w, 3]. The first is the tile as the generator redraws it."""
    heat: np.ndarray
    """[steps, h, w], from 0 to 1 on the first's scale: the evidence that the edit is to remove."""
    outputs: np.ndarray
    layer: str
    flipped: bool | None
    """None for a tile that was already on the side that it was sent to."""
    low_attention_change: float
    high_attention_change: float
    """Between the first tile and the last, in gray levels."""


def patch_group(mapper: Mapper, predictor: Predictor, vector: np.ndarray, settings: Editing) -> PatchGroup:
    generator = predictor.pack.generator
    strengths = np.linspace(0, settings.strength, settings.steps)
    features = torch.tensor(vector[None], dtype=torch.float32, device=predictor.pack.device)
    with torch.no_grad(), full_precision():
        styles = generator.styles(features)
        images = [generator.synthesize(features, styles)]
        first = grad_cam(predictor, as_saved(images[0]), settings.layer)
        signal = {"other": -int(mapper.call(first.outputs)), "high": 1, "low": -1}[settings.toward]
        offset = mapper(images[0], features.new_tensor([signal]))
        draw: Callable[[Tensor], Tensor] = partial(generator.synthesize, features)
        if settings.blend:
            mask = edit_mask(attention(-signal * first.evidence))
            draw = Blender(generator, features, on_tile(mask, generator.resolution))
            offset = gain(mask) * offset
        images += [draw(styles + float(strength) * offset) for strength in strengths[1:]]
        cams = [first, *(grad_cam(predictor, as_saved(image), settings.layer) for image in images[1:])]
    evidence = -signal * torch.cat([cam.evidence for cam in cams])
    outputs = torch.cat([cam.outputs for cam in cams])
    before, after = (central(image, evidence.shape[-1]) for image in (images[0], images[-1]))
    low, high = change_by_attention(before, after, evidence[:1])
    heat = on_tile(attention(evidence, like=evidence[:1]), generator.resolution).cpu().numpy()
    flipped = None if mapper.call(outputs[0]) == signal else bool(mapper.call(outputs[-1]) == signal)
    tiles = to_uint8(torch.cat(images))
    return PatchGroup(
        signal, strengths, tiles, heat, outputs.cpu().numpy(), first.layer, flipped, float(low), float(high)
    )


def outcome(group: PatchGroup, predictor: Predictor, judge: Predictor | None) -> pd.Series:
    """A row of summary.csv. `judge` is an independent model of the same score."""
    row: dict[str, object] = {"toward": "high" if group.signal > 0 else "low"}
    ends = {"score": (predictor, group.outputs[[0, -1]])}
    ends |= {"judge": (judge, judge.outputs(group.tiles[[0, -1]]))} if judge else {}
    for name, (model, outputs) in ends.items():
        row |= dict(zip((f"{name}_before", f"{name}_after"), model.score(outputs), strict=True))
        row[f"{name}_moved"] = bool(group.signal * (outputs[1] - outputs[0]) > 0)
    changes = {"low_attention_change": group.low_attention_change, "high_attention_change": group.high_attention_change}
    return pd.Series(row | {"flipped": group.flipped} | changes | {"layer": group.layer})


@dataclass(frozen=True)
class Achieved:
    """What the edits of some tiles came to. The intervals take the tiles to be independent."""

    tiles: int
    moved: Estimate
    flipped: Estimate
    """Among the tiles that began on the other side."""
    judge_moved: Estimate
    change_ratio: Estimate
    """The mean change where attention is low, over that where it is high."""
    already_there: int = 0

    @classmethod
    def of(cls, outcomes: pd.DataFrame, seed: int) -> "Achieved":
        moved, flipped, judge_moved = (
            share(outcomes[name].dropna().to_numpy(bool)) if name in outcomes else UNDEFINED
            for name in ("score_moved", "flipped", "judge_moved")
        )
        low, high = outcomes[["low_attention_change", "high_attention_change"]].to_numpy(float).T
        already_there = int(outcomes["flipped"].isna().sum())
        return cls(len(outcomes), moved, flipped, judge_moved, ratio_of_means(low, high, seed), already_there)
