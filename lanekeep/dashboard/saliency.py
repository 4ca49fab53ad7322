"""VisualBackProp (Bojarski et al., 2016): which pixels of its input a network's features rest on."""

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.model import FEATURE_MAP, INPUT, ModelInfo
from lanekeep.driving.pilot import open_session


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


class Saliency:
    def __init__(self, model: bytes, info: ModelInfo) -> None:
        """Raises LanekeepError for a model whose layers are not known, such as an adopted one."""
        network = info.recipe.get("network", {})
        self._layers = list(zip(network.get("kernels", [1]), network.get("strides", [1]), strict=True))
        self._names, self._history = [FEATURE_MAP.format(i) for i in range(len(self._layers))], info.history
        # Protobuf merges what is appended, so these become outputs too (graph.output.name), and a car needs no onnx.
        more = b"".join(_field(7, _field(12, _field(1, name.encode()))) for name in self._names)
        self._session = open_session(model + more, "with its feature maps")

    def __call__(self, prepared: Pixels) -> Pixels:
        """From 0 to 255, at the input's size. A temporal model is shown the frame as standing still."""
        maps = self._session.run(self._names, {INPUT: np.tile(prepared, self._history)[None]})
        means = [each[0].clip(min=0).mean(axis=0, dtype=np.float32) for each in maps]
        mask = means.pop()
        for (kernel, stride), below in zip(
            self._layers[::-1], [*means[::-1], np.ones(prepared.shape[:2])], strict=True
        ):
            spread, (rows, columns) = np.zeros(below.shape), mask.shape
            for y, x in np.ndindex(kernel, kernel):
                spread[y::stride, x::stride][:rows, :columns] += mask
            mask = spread * below
        mask = cv2.GaussianBlur(mask, (0, 0), 1.5)
        return np.rint(255 * (mask - mask.min()) / max(np.ptp(mask), 1e-30)).astype(np.uint8)
