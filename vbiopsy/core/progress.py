"""Signs of life on standard error: bars on a terminal, and now and then a line in a log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from operator import length_hint
from threading import Event, Thread
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    Task,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

Item = TypeVar("Item")

LOG_INTERVAL_S = 20.0

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_open_bars: list[Progress] = []


def track(items: Iterable[Item], description: str, total: float | None = None) -> Iterator[Item]:
    with _display(_description(), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()) as bar:
        _open_bars.append(bar)
        task = bar.add_task(description, total=total or length_hint(items) or None)
        try:
            for item in items:  # rich's own `track` stops counting where the bar is hidden, as in a log
                yield item
                bar.advance(task)
        finally:
            _open_bars.remove(bar)


@contextmanager
def signs_of_life(command: str) -> Iterator[None]:
    """For the whole of a command, since much of its work, such as loading torch, has no bar."""
    if console.is_interactive:
        with _display(SpinnerColumn("line"), _description(), TimeElapsedColumn()) as spinner:
            spinner.add_task(command, total=None)
            yield
        return
    ended = Event()
    writer = Thread(target=_log_until, args=(ended, command), daemon=True)
    writer.start()
    try:
        yield
    finally:
        ended.set()
        writer.join()


def announce(text: str) -> None:
    """The command line prints this. In Python it goes to the logger `vbiopsy`."""
    logging.getLogger("vbiopsy").info(text)


def _description() -> TextColumn:
    return TextColumn("{task.description}", markup=False)


def _display(*columns: ProgressColumn) -> Progress:
    return Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # or what is piped would end up on the screen
    )


def _log_until(ended: Event, command: str) -> None:
    start = time.monotonic()
    while not ended.wait(LOG_INTERVAL_S):
        elapsed = timedelta(seconds=round(time.monotonic() - start))
        tasks = [task for bar in list(_open_bars) for task in bar.tasks]
        console.print(f"{command} is still working after {elapsed}.", *map(_count, tasks))


def _count(task: Task) -> str:
    of_all = f" of {task.total:,.0f}" if task.total else ""
    return f"{task.description}: {task.completed:,.0f}{of_all} done."
