"""Writes frames as a video, at the pace at which they were taken."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError
from lanekeep.files import VIDEO_CODECS, check_video_name, check_writable, staged

RATE_HZ = 20
MAX_PAUSE_S = 1.0  # a longer gap between frames is cut to this


@contextmanager
def video(path: Path) -> Iterator[Callable[[float, Pixels], None]]:
    """Gives the function that takes each frame and its time. The file appears only when it is whole."""
    check_video_name(path)
    suffix = path.suffix.lower()
    check_writable(path)
    with staged(path) as scratch, ExitStack() as stack:
        writer, due, last_s = cv2.VideoWriter(), 0.0, None
        stack.callback(writer.release)

        def add(time_s: float, rgb: Pixels) -> None:
            nonlocal due, last_s
            codec, size = cv2.VideoWriter.fourcc(*VIDEO_CODECS[suffix]), rgb.shape[1::-1]
            if last_s is None and not writer.open(str(scratch), codec, RATE_HZ, size):
                raise LanekeepError(f"this OpenCV cannot write {suffix} files; try .avi")
            due += 1 if last_s is None else min(max(time_s - last_s, 0.0), MAX_PAUSE_S) * RATE_HZ
            last_s = time_s
            while due > 0.5:
                writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
                due -= 1

        yield add
        if last_s is None:
            raise LanekeepError(f"there is no frame for {path}")
