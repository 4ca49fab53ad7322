"""Importing this gives a benchmark the tests' far sides, a ROS domain of its own and a scratch folder."""

import os
import sys
import tempfile
from pathlib import Path

from lanekeep_nodes.discovery import keep_private

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
os.environ["ROS_DOMAIN_ID"] = str(10 + os.getpid() % 20)
keep_private()
SCRATCH = tempfile.TemporaryDirectory(prefix="lanekeep-benchmark-")


def enter_scratch():
    os.chdir(SCRATCH.name)


def family(pid):
    """A process and all its descendants."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(each for file in lists for child in file.read_text().split() for each in family(int(child)))]


def memory_mib(pid, field):
    """Pss shares each page out among the processes that map it; Rss counts it in full in each."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024
