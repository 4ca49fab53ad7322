"""Teach a car to keep its lane from one camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lanekeep.errors import LanekeepError

if TYPE_CHECKING:
    from lanekeep.data.dataset import Dataset
    from lanekeep.driving.pilot import Pilot

__version__ = "0.2.0"
__all__ = ["Dataset", "LanekeepError", "Pilot"]

# ONNX Runtime reads this as it loads. Without it, it keeps an id of the machine and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `lanekeep --help` loads neither NumPy nor ONNX Runtime.
_HOMES = {"Dataset": "lanekeep.data.dataset", "Pilot": "lanekeep.driving.pilot"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lanekeep' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
