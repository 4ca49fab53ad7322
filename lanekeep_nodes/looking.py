"""A node for a command that only looks at the ROS graph."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lanekeep_nodes.discovery import keep_private

DISCOVERY_S = 4.0  # a participant whose first calls were missed calls again after 3 s


@contextmanager
def looking() -> Iterator[Any]:
    keep_private()
    import rclpy

    context = rclpy.Context()
    context.init(args=[])
    node = rclpy.create_node("lanekeep_doctor", context=context)
    try:
        yield node
    finally:
        node.destroy_node()
        context.shutdown()


def wait_for(node: Any, found: Callable[[], object], patience_s: float = DISCOVERY_S) -> bool:
    from rclpy.executors import SingleThreadedExecutor

    executor, give_up_s = SingleThreadedExecutor(context=node.context), time.monotonic() + patience_s
    executor.add_node(node)
    while not found() and time.monotonic() < give_up_s:
        executor.spin_once(timeout_sec=0.05)
    executor.remove_node(node)
    return bool(found())
