"""How many threads a parallel pass uses."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

_MOST_THREADS = 8  # Past this, passes wait on memory and on the interpreter's lock.


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def one_blas_thread() -> AbstractContextManager[object]:
    """Keeps BLAS to one thread. Its threads wait by spinning, which cripples small products under load."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
