import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

THREADS = min(os.cpu_count() or 1, 4)


def in_parallel[T, U](work: Callable[[T, Event], U], jobs: Sequence[T]) -> list[U]:
    """Threads do, since rendering and inference release the GIL. `work` gives up when the event is set."""
    cancelled = Event()
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            return list(pool.map(lambda job: work(job, cancelled), jobs))
        finally:
            cancelled.set()


def ahead[T, U](work: Callable[[T], U], jobs: Sequence[T]) -> Iterator[U]:
    """The results in order. One other thread works on the next job while the caller uses a result."""
    with ThreadPoolExecutor(1) as pool:
        futures = [pool.submit(work, job) for job in jobs[:1]]
        for number in range(len(jobs)):
            futures += [pool.submit(work, job) for job in jobs[number + 1 : number + 2]]
            yield futures.pop(0).result()
