"""What the terminal and a report say about the review."""

import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from vbiopsy.core.errors import some_of
from vbiopsy.report.words import counted
from vbiopsy.runs.review import REVIEW_FILE
from vbiopsy.runs.standing import Standing

_MOST_NAMED = 10


def review_sentences(standings: Mapping[str, Standing], strangers: Sequence[str], next_step: str) -> list[str]:
    """Who waits and what to do next, and who else was not simply used."""
    waiting = [patient for patient, standing in standings.items() if standing.state == "needs-review"]
    counts = Counter(standing.state for standing in standings.values())
    sentences = []
    if waiting:
        sentences.append(
            f"Withheld until reviewed: {counted(len(waiting), 'patient')} ({some_of(waiting, _MOST_NAMED)})."
        )
        sentences.append(f"{next_step} To use them all unseen, add --accept-doubtful.")
    if counts["rejected"]:
        sentences.append(f"Rejected in {REVIEW_FILE} and left out: {counted(counts['rejected'], 'patient')}.")
    if counts["taken"]:
        sentences.append(f"Doubtful, and used without review: {counted(counts['taken'], 'patient')}.")
    if strangers:
        sentences.append(f"{REVIEW_FILE} names patients who are not in the cohort: {some_of(strangers)}.")
    return sentences


def how_to_review(folder: Path | None) -> str:
    """A report holds no path, and so gives no folder."""
    explore = "`vbiopsy explore` on this folder"
    table = f"its {REVIEW_FILE}"
    if folder is not None:
        quoted = subprocess.list2cmdline([folder]) if os.name == "nt" else shlex.quote(str(folder))
        explore = f"`vbiopsy explore {quoted}`"
        table = str(folder / REVIEW_FILE)
    return (
        f"Accept or reject each with {explore}, or in {table} (columns patient and decision), and repeat the command."
    )
