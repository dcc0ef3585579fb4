"""The program that a worker process runs: jobs come in on standard input, and outcomes leave on standard output."""

import gc
import os
import pickle
import subprocess
import sys
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from vbiopsy.core.startup import tune_own_process
from vbiopsy.runs.executors.outcome import attempt


def _listen(requests: BinaryIO, messages: SimpleQueue[bytes]) -> None:
    """End the process when the parent does, even in the middle of a job."""
    try:
        while True:
            messages.put(pickle.load(requests))
    finally:
        os._exit(0)


def _run(message: bytes) -> object:
    work, job = pickle.loads(message)
    return work(job)


def _take_standard_input() -> BinaryIO:
    """Give the parent's pipe, and put the null device in its place.

    Libraries inspect standard input as they load. Windows would queue that behind the read that waits for the next job.
    """
    requests = os.fdopen(os.dup(0), "rb")
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    if sys.platform == "win32":  # a library with a C runtime of its own asks the process, not descriptor 0
        import ctypes
        import msvcrt

        ctypes.windll.kernel32.SetStdHandle(subprocess.STD_INPUT_HANDLE, ctypes.c_void_p(msvcrt.get_osfhandle(0)))
    return requests


def main() -> None:
    tune_own_process()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print must not reach the replies
    messages = SimpleQueue[bytes]()
    Thread(target=_listen, args=(_take_standard_input(), messages), daemon=True).start()
    while True:
        replies.write(pickle.dumps(attempt(_run, messages.get())))
        replies.flush()
        gc.collect(0)  # a few objects in a cycle can hold a whole study


if __name__ == "__main__":
    main()
