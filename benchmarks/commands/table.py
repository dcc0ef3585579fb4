"""The table of ratios. They are only ever taken within one run."""

from pathlib import Path

import pandas as pd

from benchmarks.commands.record import FILE, TORCH
from benchmarks.commands.releases import NEW, OLD

KEYS = ["case", "size", "mode"]
FIGURES = ["wall_s", "cpu_s", "peak_mb", "silence_s"]
FAILED = "FAILED"


def table_of_last_run(out: Path) -> str:
    rows = pd.read_csv(out / FILE, dtype={"status": str, "release": str})
    rows = rows[rows["run"] == rows["run"].iloc[-1]]
    is_torch = rows["case"] == TORCH
    torch_s = rows.loc[is_torch, "wall_s"].median()
    rows = rows[~is_torch]
    figures = {key: _of_rounds(rounds) for key, rounds in rows.groupby(["release", *KEYS])}
    lines = [_line(figures, torch_s, *key) for key in rows[KEYS].drop_duplicates().itertuples(index=False)]
    used = rows[["release", "source", "pack"]].drop_duplicates().itertuples(index=False)
    notes = [f"{name} is {source}, with the pack {pack}." for name, source, pack in used]
    notes.append(f"A bare `import torch` took {torch_s:.2f} s. Ratios are of wall times, unless they say MB.")
    return "\n".join([pd.DataFrame(lines).to_string(index=False), *notes])


def _of_rounds(rounds: pd.DataFrame) -> pd.Series:
    """The median, but the longest silence. One failure leaves no figure."""
    figures = rounds[FIGURES].median(skipna=False)
    figures["silence_s"] = rounds["silence_s"].max(skipna=False)
    return figures


def _line(figures: dict, torch_s: float, case: str, size: str, mode: str) -> dict[str, str]:
    new = figures.get((NEW, case, size, mode))
    old = figures.get((OLD, case, size, mode))
    usual = figures.get((NEW, case, "usual", mode)) if size == "ten" else None
    return {
        "case": case,
        "size": size,
        "mode": mode,
        "s": _cell(new, "wall_s"),
        "CPU s": _cell(new, "cpu_s"),
        "MB": _cell(new, "peak_mb", decimals=0),
        "silent s": _cell(new, "silence_s"),
        f"{OLD} s": _cell(old, "wall_s"),
        f"/{OLD}": _ratio(new, old, "wall_s"),
        "/torch": _ratio(new, pd.Series({"wall_s": torch_s}), "wall_s"),
        "/usual": _ratio(new, usual, "wall_s"),
        "MB/usual": _ratio(new, usual, "peak_mb"),
    }


def _cell(figures: pd.Series | None, name: str, decimals: int = 1) -> str:
    if figures is None:
        return ""
    return FAILED if pd.isna(figures[name]) else f"{figures[name]:.{decimals}f}"


def _ratio(figures: pd.Series | None, others: pd.Series | None, name: str) -> str:
    if figures is None or others is None:
        return ""
    ratio = figures[name] / others[name]
    return "" if pd.isna(ratio) else f"{ratio:.2f}"
