"""Workers on this machine."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from vbiopsy.runs.executors.memory import usable_memory_gb
from vbiopsy.runs.executors.outcome import Failure, Job, Result
from vbiopsy.runs.executors.settings import ExecutorSettings
from vbiopsy.runs.executors.worker import Worker

MEMORY_PER_WORKER_GB = 2.5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers(most: int) -> int:
    return max(1, min(most, usable_cores(), int(usable_memory_gb() / MEMORY_PER_WORKER_GB)))


def run_locally(
    work: Callable[[Job], Result], jobs: Sequence[Job], settings: ExecutorSettings, n_workers: int
) -> Generator[tuple[int, Result | Failure]]:
    # The thread count does not depend on how many jobs are left, so that a resumed run sums in the same order.
    workers = [Worker(settings, threads=max(1, usable_cores() // n_workers)) for _ in range(min(n_workers, len(jobs)))]
    idle = SimpleQueue[Worker]()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> Result | Failure:
        worker = idle.get()
        try:
            return worker.run(work, job)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        positions = {threads.submit(run, job): position for position, job in enumerate(jobs)}
        for future in as_completed(positions):
            yield positions.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.retire()
