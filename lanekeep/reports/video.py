"""Writes frames as a video, at the pace at which they were taken."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError
from lanekeep.files import VIDEO_CODECS, check_room, check_video_name, check_writable, staged

RATE_HZ = 20
MAX_PAUSE_S = 1.0  # a longer gap between frames is cut to this


def is_our_video(path: Path) -> bool:
    """Whether it has the rate and a codec that `video` writes, unlike a camera's footage."""
    with _reading(path) as reader:
        codec = (int(reader.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").decode("latin-1")
        # FFmpeg calls mp4v by another name when it reads it.
        return codec in (*VIDEO_CODECS.values(), "FMP4") and reader.get(cv2.CAP_PROP_FPS) == RATE_HZ


@contextmanager
def _reading(path: Path) -> Iterator[cv2.VideoCapture]:
    reader = cv2.VideoCapture(str(path.absolute()))
    try:
        yield reader
    finally:
        reader.release()


def _frames_in(path: Path) -> int:
    with _reading(path) as reader:
        reader.set(cv2.CAP_PROP_FORMAT, -1)  # packets need no decoding
        return sum(iter(reader.grab, False))


@contextmanager
def video(path: Path) -> Iterator[Callable[[float, Pixels], None]]:
    """Gives the function that takes each frame and its time. The file appears only when it is whole."""
    check_video_name(path)
    suffix = path.suffix.lower()
    check_writable(path)
    with staged(path) as scratch, ExitStack() as stack:
        writer, due, last_s, written = cv2.VideoWriter(), 0.0, None, 0
        stack.callback(writer.release)

        def add(time_s: float, rgb: Pixels) -> None:
            nonlocal due, last_s, written
            codec, size = cv2.VideoWriter.fourcc(*VIDEO_CODECS[suffix]), rgb.shape[1::-1]
            if last_s is None and not writer.open(str(scratch), codec, RATE_HZ, size):
                check_room(scratch)
                raise LanekeepError(f"this OpenCV cannot write {suffix} files; try .avi")
            due += 1 if last_s is None else min(max(time_s - last_s, 0.0), MAX_PAUSE_S) * RATE_HZ
            last_s = time_s
            while due > 0.5:
                if writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)) is False:  # OpenCV 4 gives None
                    check_room(scratch)
                    raise LanekeepError(f"OpenCV could not write frame {written} of {path}")
                due, written = due - 1, written + 1

        yield add
        if last_s is None:
            raise LanekeepError(f"there is no frame for {path}")
        # OpenCV says nothing of a write that fails as it closes the file.
        writer.release()
        check_room(scratch)
        if (found := _frames_in(scratch)) < written:
            raise LanekeepError(f"only {found} of {written} frames reached {path}; is the disk full?")
