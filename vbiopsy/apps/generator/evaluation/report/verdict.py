"""An evaluation in a few sentences."""

import numpy as np
import pandas as pd

from vbiopsy.apps.generator.evaluation.quality.artifacts import Artifacts
from vbiopsy.apps.generator.evaluation.report.checks import CONTROL


def verdict(errors: pd.DataFrame, copies: pd.DataFrame, artifacts: Artifacts, has_training: bool) -> str:
    whole = errors.iloc[-1]
    text = f"On {whole['tiles']:,} tiles, the feature L1 is {whole['feature_l1']:.3g}"
    text += f", or {whole['share_of_unrelated']:.2f} of that between unrelated tiles"
    if np.isfinite(whole["nearest_tile"]):
        nearest, constant = whole[["nearest_tile", "constant"]] / whole["unrelated"]
        rival = "training tile" if has_training else "tile of another patient"
        text += f"; the nearest {rival} gives {nearest:.2f}, and a constant {constant:.2f}"
    drawn = copies.loc[copies["kind"] != CONTROL, "copy"]
    copied = f"{drawn.sum():,} of {len(drawn):,} drawn tiles are copies" if drawn.any() else "No drawn tile is a copy"
    copied += " of a training tile." if has_training else " of these; the training tiles were not searched."
    found = "; ".join(f"{check.name}, {check.where}" for check in artifacts.found)
    return f"{text}. {copied} " + (f"Artifacts repeat: {found}." if found else "No repeating artifact was found.")


def leak_notices(copies: pd.DataFrame) -> list[str]:
    real = copies.loc[copies["kind"] == CONTROL, "copy"]
    notice = (
        f"{real.sum():,} of the {len(real):,} evaluated tiles are among the training tiles, or overlap one. They "
        "flatter both the generator and the nearest-tile baseline; evaluate on patients that were held out."
    )
    return [notice] if real.any() else []
