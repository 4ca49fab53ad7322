"""Copies of the source, and commands that must succeed."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_the_source(path):
    return shutil.copytree(
        ROOT, path, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "install", "bags", "runs", "__pycache__")
    )
