"""What was left out, and why."""

from collections.abc import Sequence

import pandas as pd

from vbiopsy.report.page import Block, Section, Table, Text
from vbiopsy.report.words import counted


def remarks_section(statuses: pd.DataFrame, notes: Sequence[str], title: str = "Input") -> Section:
    """The notes, and the rows of a `status_table` that have a problem or a message, with the problems first."""
    problems = statuses["status"] != "ok"
    failed = (statuses["status"] == "failed").sum()
    waiting = (statuses["status"] == "needs-review").sum()
    rejected = (statuses["status"] == "rejected").sum()
    flagged = problems.sum() - failed - waiting - rejected
    sentences = list(notes)
    if len(statuses):
        counts = {"withheld for review": waiting, "rejected": rejected, "flagged": flagged}
        parts = [f"{failed:,} failed"]
        parts += [f"{count:,} {'was' if count == 1 else 'were'} {what}" for what, count in counts.items() if count]
        listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
        sentences.insert(0, f"Of {counted(len(statuses), 'input')}, {listed}.")
    blocks: list[Block] = [Text(" ".join(sentences))]
    rows = pd.concat([statuses[problems], statuses[~problems & (statuses["message"] != "")]])
    if len(rows):
        table = rows.loc[:, (rows != "").any()].rename(columns={"patient": "name"})
        blocks.append(Table(table, "Those with a problem or a remark, the problems first."))
    return Section(title, blocks)


def left_out_section(statuses: pd.DataFrame) -> list[Section]:
    """The problems alone, where remarks are routine. There is no section if there is no problem."""
    problems = statuses["status"] != "ok"
    quiet = statuses.assign(message=statuses["message"].where(problems, ""))
    return [remarks_section(quiet, ["status.csv lists them all."], "Left out or flagged")] if problems.any() else []
