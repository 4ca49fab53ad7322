"""Teach a car to keep its lane from one camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lanekeep.errors import LanekeepError

if TYPE_CHECKING:
    from lanekeep.data.dataset import Dataset
    from lanekeep.driving.geometry import Camera
    from lanekeep.driving.pilot import Pilot
    from lanekeep.driving.policy import Policy
    from lanekeep.driving.records import Command
    from lanekeep.evaluation.score import Score, evaluate

__version__ = "0.2.0"
__all__ = ["Camera", "Command", "Dataset", "LanekeepError", "Pilot", "Policy", "Score", "evaluate"]

# ONNX Runtime reads this as it loads. Without it, it keeps an id of the machine and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `lanekeep --help` loads neither NumPy nor ONNX Runtime.
_HOMES = {
    "Camera": "driving.geometry",
    "Command": "driving.records",
    "Dataset": "data.dataset",
    "Pilot": "driving.pilot",
    "Policy": "driving.policy",
    "Score": "evaluation.score",
    "evaluate": "evaluation.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lanekeep' has no attribute {name!r}")
    return getattr(import_module(f"lanekeep.{_HOMES[name]}"), name)
