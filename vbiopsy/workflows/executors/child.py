"""The program that a worker process runs: jobs come in on standard input, and outcomes leave on standard output."""

import os
import pickle
import sys
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from vbiopsy.workflows.executors.outcome import attempt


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


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print must not reach the replies
    messages = SimpleQueue[bytes]()
    Thread(target=_listen, args=(os.fdopen(os.dup(sys.stdin.fileno()), "rb"), messages), daemon=True).start()
    while True:
        replies.write(pickle.dumps(attempt(_run, messages.get())))
        replies.flush()


if __name__ == "__main__":
    main()
