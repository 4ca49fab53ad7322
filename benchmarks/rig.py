"""Importing this gives a benchmark the tests' far sides, a ROS domain of its own and a scratch folder."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lanekeep_nodes.discovery import keep_private

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
os.environ["ROS_DOMAIN_ID"] = str(10 + os.getpid() % 20)
keep_private()
SCRATCH = tempfile.TemporaryDirectory(prefix="lanekeep-benchmark-")


def enter_scratch():
    os.chdir(SCRATCH.name)


def memory_mib(pid, field):
    """Pss shares each page out among the processes that map it; Rss counts it in full in each."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def show(rows):
    """Each is a title, our figure, the peer's, and how many times better ours is."""
    for title, ours, theirs, ratio in rows:
        print(f"| {title} | {ours} | {theirs or ''} | {f'{ratio:.2f}' if ratio else ''} |", flush=True)


def timed(*command, **options):
    """A command's lines, each with the seconds until it came, then its own seconds and its peak memory in MiB."""
    started_s = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.PIPE, stderr=errors, text=True, **options
        )
        lines = [(line.strip(), time.perf_counter() - started_s) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
    return lines, time.perf_counter() - started_s, usage.ru_maxrss / 1024


def lanekeep(*words):
    return timed(Path(sys.executable).with_name("lanekeep"), *words)


def scored(*words):
    _, seconds, _ = lanekeep(*words, "--json", "score.json")
    return json.loads(Path("score.json").read_text()) | {"wall_s": seconds}
