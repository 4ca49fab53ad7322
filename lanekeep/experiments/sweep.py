"""Runs an experiment's jobs, on local processes or a Dask cluster. No job is run twice by the same code."""

import json
import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lanekeep.errors import LanekeepError, one_line
from lanekeep.experiments.experiment import Job, run_job
from lanekeep.experiments.ground import Ground
from lanekeep.files import staged, write_json

CONNECT_S = 20


@contextmanager
def _executor(scheduler: str | None, processes: int) -> Iterator[Executor]:
    if scheduler:
        from distributed import Client

        with Client(scheduler, timeout=CONNECT_S) as client:  # it gives a lost worker's job to another
            yield client.get_executor()
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def run_jobs(
    jobs: Mapping[tuple[str, int], Job],
    folder: Path,
    grounds: Mapping[str, Ground],
    scheduler: str | None = None,
    processes: int | None = None,
    on_result: Callable[[str], None] = lambda _: None,
) -> dict[tuple[str, int], dict[str, Any]]:
    """Results lie in FOLDER/jobs by what decides them, so experiments that share a folder share their common jobs."""

    def place(job: Job) -> Path:
        return folder / "jobs" / job.key

    waiting = {job.key: (name, job) for name, job in jobs.items() if not (place(job) / "result.json").is_file()}
    on_result(f"{len(jobs)} jobs, of which {len(waiting)} are still to run")
    if any("carla" in (job.collect_in, job.scoring.place) for _, job in waiting.values()):
        if scheduler:
            raise LanekeepError("jobs in CARLA take turns on this machine's bridge, so they go without --scheduler")
        processes = 1
    failures = []
    with _executor(scheduler if waiting else None, processes or os.cpu_count() or 1) as executor:
        futures = {executor.submit(run_job, job, grounds): (name, job) for name, job in waiting.values()}
        for future in as_completed(futures):
            (variant, seed), job = futures.pop(future)
            try:
                result, model = future.result()
                if result.get("code") != job.code:  # a worker that is too old to refuse by itself
                    raise LanekeepError("its worker runs another version of lanekeep")
            except BrokenExecutor:
                raise LanekeepError("a job's process was killed; the same command goes on from here") from None
            except Exception as error:  # the other jobs' results are still worth having
                failures.append(f"{variant} with seed {seed} failed: {one_line(error)}")
                on_result(failures[-1])
                continue
            with staged(place(job) / "model.onnx") as scratch:
                scratch.write_bytes(model)
            write_json(place(job) / "result.json", result | {"job": job.key})
            on_result(f"{variant} with seed {seed} is done, and {len(futures)} are left")
    if failures:
        raise LanekeepError(failures[0] + f", and {len(failures) - 1} more failed" * (len(failures) > 1))
    return {name: json.loads((place(job) / "result.json").read_bytes()) for name, job in jobs.items()}
