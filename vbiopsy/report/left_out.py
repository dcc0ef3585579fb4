"""Who was left out, and why."""

import pandas as pd

from vbiopsy.report.page import Section, Table


def left_out_section(statuses: pd.DataFrame) -> list[Section]:
    """A section for the rows of status.csv that are not `ok`, or none if there are none."""
    problems = statuses[statuses["status"] != "ok"]
    if problems.empty:
        return []
    caption = f"{len(problems)} of {len(statuses)} patients failed or were flagged. status.csv lists everyone."
    return [Section("Left out or flagged", [Table(problems, caption)])]
