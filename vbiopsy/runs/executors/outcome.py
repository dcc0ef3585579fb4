"""What comes back for a piece of work that did not succeed."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from vbiopsy.core.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    message: str
    disk_full: bool = False


def attempt(work: Callable[[Job], Result], job: Job) -> Result | Failure:
    try:
        return work(job)
    except InputError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure("the worker ran out of memory; use fewer --workers, or a machine with more memory")
    except OSError as error:
        return Failure(f"{error}; check the disk and run again", error.errno in (errno.ENOSPC, errno.EDQUOT))
    except Exception as error:
        if "CUDA" in str(error) and "out of memory" in str(error):  # torch has several types for it
            return Failure("the GPU ran out of memory; use --workers 1, a GPU that is free, or --device cpu")
        cause = " ".join(str(error).split())[:400]
        return Failure(f"unexpected {type(error).__name__}: {cause}; check this patient's files, or report it as a bug")
