"""Who was left out, and why."""

from collections.abc import Sequence

import pandas as pd

from vbiopsy.report.page import Block, Section, Table, Text


def left_out_section(statuses: pd.DataFrame) -> list[Section]:
    """A section for the rows of status.csv that are not `ok`, or none if there are none."""
    problems = statuses[statuses["status"] != "ok"]
    if problems.empty:
        return []
    caption = f"{len(problems)} of {len(statuses)} patients failed or were flagged. status.csv lists everyone."
    return [Section("Left out or flagged", [Table(problems, caption)])]


def remarks_section(statuses: pd.DataFrame, notes: Sequence[str]) -> Section:
    remarks = statuses[statuses["message"] != ""].sort_values("status", kind="stable")
    failed = int((statuses["status"] == "failed").sum())
    blocks: list[Block] = [Text(" ".join([f"Of {len(statuses):,} inputs, {failed:,} failed.", *notes]))]
    if len(remarks):
        table = remarks[["patient", "status", "message"]].rename(columns={"patient": "name"})
        blocks.append(Table(table, "Those that failed or were passed over."))
    return Section("Input", blocks)
