"""What a model file says about itself."""

import json
from typing import Any, Literal

from pydantic import Field

from lanekeep.driving.preprocess import Preprocessing
from lanekeep.driving.profile import Known, Rig
from lanekeep.driving.records import Side, Turn
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings, check_format

MODEL_FORMAT = 1
METADATA_KEY = "lanekeep"
FULL_COVERAGE = 0.95
MAX_HISTORY = 8
INPUT = "image"
OUTPUTS = ("curvature", "speed_mps")
FEATURE_MAP = "features.{}"  # inside the graph: what each convolution gives, after its activation
LOST = "lost"  # an output that a model may also have: the log odds that no lane is in view

Head = tuple[Turn, Side]
# The columns of each output.
HEADS: tuple[Head, ...] = (
    ("straight", "right"),
    ("left", "right"),
    ("right", "right"),
    ("straight", "left"),
    ("left", "left"),
    ("right", "left"),
)


class ModelInfo(Settings):
    format: int = MODEL_FORMAT
    rig: Rig
    preprocessing: Preprocessing
    history: int = Field(1, ge=1, le=MAX_HISTORY)
    history_gap_s: float = Field(0.1, gt=0, le=1)
    outputs: tuple[str, ...] = OUTPUTS
    heads: tuple[Head, ...] = HEADS
    trained_heads: tuple[Head, ...] = Field(min_length=1)
    min_coverage: float = Field(FULL_COVERAGE, gt=0, le=1)  # of its view, that another camera must see
    speed_known: Known = "measured"
    precision: Literal["float32", "int8"] = "float32"
    recipe: dict[str, Any] = {}
    seed: int = 0
    data_sha256: tuple[str, ...] = ()
    validation: dict[str, float] = {}

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Earlier frames follow the newest as further channels."""
        height, width, channels = self.preprocessing.shape
        return height, width, channels * self.history

    def facts(self) -> dict[str, str]:
        steps, error = self.preprocessing, self.validation.get("curvature_mae")
        return self.rig.facts() | {
            "Input": f"{steps.width}x{steps.height}, {steps.colour}, from row {steps.first_row(self.rig.camera)} down",
            "Trained heads": ", ".join(f"{turn} on the {side}" for turn, side in self.trained_heads),
            "Speed": "not learnt" if self.speed_known == "unknown" else "learnt",
            "Lost": "learnt" if LOST in self.outputs else "only on a blank frame",
            "Numbers": self.precision,
            "Held-out error": "not measured" if error is None else f"{error:.4f} 1/m, open loop",
            "Datasets": ", ".join(each[:12] for each in self.data_sha256[:20]) or "not known",
        }

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], where: str) -> "ModelInfo":
        if METADATA_KEY not in metadata:
            raise LanekeepError(f"{where} is a foreign ONNX file: `lanekeep adopt` gives it the metadata that it lacks")
        try:
            fields = dict(json.loads(metadata[METADATA_KEY]))
        except (ValueError, TypeError, RecursionError):
            raise LanekeepError(f"{where} has damaged lanekeep metadata") from None
        check_format(fields.get("format"), MODEL_FORMAT, where)
        return cls.parse(fields, where)
