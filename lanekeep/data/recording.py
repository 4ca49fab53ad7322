"""A bag that a thread writes, so that a slow disk delays no message."""

import shutil
import threading
import time
from pathlib import Path
from queue import Empty, SimpleQueue

from lanekeep.data import topics
from lanekeep.data.bag_writer import BagWriter
from lanekeep.data.topics import Topic
from lanekeep.driving.profile import RecorderSettings
from lanekeep.errors import LanekeepError, one_line

FLUSH_S = 0.5  # half of the second that a crash may cost


def has_room(path: Path, limits: RecorderSettings) -> bool:
    existing = next(folder for folder in (path, *path.resolve().parents) if folder.exists())
    return shutil.disk_usage(existing).free > limits.keep_free_mib * 2**20


class BackgroundBag:
    def __init__(
        self, path: Path, namespace: str, image: Topic, session: str, stamp_ns: int, limits: RecorderSettings
    ) -> None:
        self.disk_is_low, self._limits = False, limits
        self._writer, self._image = BagWriter(path, namespace), image
        self._writer.write_text(topics.SESSION, stamp_ns, session)
        self.written, self.written_ns = 0, stamp_ns
        self._queue: SimpleQueue[tuple[Topic, int, bytes] | None] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # one thread writes each
        self._error: Exception | None = None
        self._overflowed = 0
        self._stamps: dict[Topic, set[int]] = {image: set(), topics.CAMERA_INFO: set()}
        self._missed = self._paired_ns = 0
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        """Frames that the camera took and the bag lacks."""
        return self._overflowed + self._missed

    def summary(self) -> str:
        return f"{self._writer.path}: {self.written:,} frames written, {self.dropped:,} dropped"

    def add(self, topic: Topic, stamp_ns: int, cdr: bytes) -> None:
        if topic in self._stamps:
            self._count_missed(topic, stamp_ns)
        if topic == self._image and self._bytes_in - self._bytes_out > self._limits.queue_mib * 2**20:
            self._overflowed += 1
        else:
            self._bytes_in += len(cdr)
            self._queue.put((topic, stamp_ns, cdr))

    def check(self) -> None:
        if self._error:
            raise LanekeepError(f"recording to {self._writer.path} failed: {one_line(self._error)}")

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self.check()

    def _count_missed(self, topic: Topic, stamp_ns: int) -> None:
        """A frame is missed when its camera_info has come, and so have images before and after it."""
        images, infos = self._stamps[self._image], self._stamps[topics.CAMERA_INFO]
        self._stamps[topic].add(stamp_ns)
        if stamp_ns in images and stamp_ns in infos:
            older = {stamp for stamp in infos if stamp <= stamp_ns}
            self._missed += sum(stamp > self._paired_ns for stamp in older - images) if self._paired_ns else 0
            self._paired_ns = stamp_ns
            infos -= older
            images -= {stamp for stamp in images if stamp <= stamp_ns}

    def _write_all(self) -> None:
        flush_at_s = time.monotonic() + FLUSH_S
        try:
            while True:
                try:
                    entry = self._queue.get(timeout=max(flush_at_s - time.monotonic(), 0))
                except Empty:
                    pass
                else:
                    if entry is None:
                        self._writer.close()
                        return
                    self._writer.write(*entry)
                    self._bytes_out += len(entry[2])
                    if entry[0] == self._image:
                        self.written, self.written_ns = self.written + 1, entry[1]
                if time.monotonic() >= flush_at_s:
                    flush_at_s = time.monotonic() + FLUSH_S
                    self._writer.flush()
                    if not has_room(self._writer.path, self._limits):
                        self._writer.close()  # here, where a slow card holds nobody up
                        self.disk_is_low = True
                        return
        except Exception as error:  # `check` raises it in the node's thread
            self._error = error
