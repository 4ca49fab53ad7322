"""Learning curves for TensorBoard."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary


@contextmanager
def curves(folder: Path) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Gives a function that has an epoch's values on the disk when it returns.

    tensorboardX's SummaryWriter would queue them for another thread, where a kill loses them.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with closing(EventsWriter(str(folder / "events"))) as writer:

        def add(epoch: int, values: Mapping[str, float]) -> None:
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
            writer.write_event(Event(wall_time=time.time(), step=epoch, summary=summary))
            writer.flush()

        # A resumed run writes its whole curve again, and this has TensorBoard drop the killed run's.
        writer.write_event(Event(wall_time=time.time(), step=0, session_log=SessionLog(status=SessionLog.START)))
        yield add
