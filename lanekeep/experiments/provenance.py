"""The code that a result comes from: lanekeep's source, and the versions of Python and the libraries."""

import hashlib
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from lanekeep.errors import LanekeepError

PACKAGES = ("lanekeep", "lanekeep_nodes", "lanekeep_cli")  # a job in CARLA runs through all three
LIBRARIES = ("numpy", "cv2", "torch", "onnx", "onnxruntime")
SOURCE = "lanekeep's source"


def _source_hash() -> str:
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in PACKAGES for file in (root / package).rglob("*.py") if file.is_file()):
        digest.update(f"{file.relative_to(root)}\0".encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]


_IMPORTED = _source_hash()  # a Dask worker goes on running this, whatever is installed later


def running_code() -> dict[str, str]:
    """Versions by name. A build's suffix, as in 2.9.1+cpu, is left out, so that only the cluster need have GPUs."""
    return {
        SOURCE: _IMPORTED,
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        **{name: str(import_module(name).__version__).partition("+")[0] for name in LIBRARIES},
    }


def check_running(wanted: Mapping[str, str]) -> None:
    """Refuses to work for a sweep that would file the result under other code."""
    if _source_hash() != _IMPORTED:  # what is imported later would be of the new code
        raise LanekeepError(f"{SOURCE} changed while the worker ran; start the sweep, and any Dask workers, again")
    for name, version in running_code().items():
        if version != wanted.get(name):
            raise LanekeepError(f"{name} is {version} on the worker, but {wanted.get(name)} where the sweep started")
