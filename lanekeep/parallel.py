import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
THREADS = min(os.cpu_count() or 1, 4)


def in_parallel(work: Callable[[T, Event], U], jobs: Sequence[T]) -> list[U]:
    """Threads do, since rendering and inference release the GIL. `work` gives up when the event is set."""
    cancelled = Event()
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            return list(pool.map(lambda job: work(job, cancelled), jobs))
        finally:
            cancelled.set()
