"""Runs the product as a user does, and watches it over real DDS."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

from lanekeep.data.topics import stamp_of
from lanekeep.driving.records import from_named
from lanekeep_nodes.graph import PROCESSES

COMMAND = (sys.executable, "-m", "lanekeep_cli")
PATIENCE_S = float(os.environ.get("LANEKEEP_TEST_PATIENCE_S", 120))  # only a failing test waits this long


def lanekeep(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scored(*arguments):
    lanekeep(*arguments, "--json", "score.json")
    return json.loads(Path("score.json").read_text())


def _failed(arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode != 0
    return done


def failure(*arguments, **options):
    """All that a failing command prints."""
    done = _failed(arguments, **options)
    return done.stdout + done.stderr


def refusal(*arguments, **options):
    """The one line that a refused command prints."""
    (line,) = _failed(arguments, **options).stderr.splitlines()
    return line


@contextmanager
def started(*arguments, command=COMMAND, **options):
    """In a process group of its own, so that nothing outlives the test."""
    process = subprocess.Popen(
        [*command, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )
    try:
        yield process
    finally:
        # A descendant with a group of its own, such as a worker of torchrun, would hold the output open for ever.
        escaped = descendants(process.pid) if process.poll() is None else []
        for kill, pid in (os.killpg, process.pid), *((os.kill, each) for each in escaped):
            with suppress(ProcessLookupError):
                kill(pid, signal.SIGKILL)
        print(process.communicate(timeout=PATIENCE_S)[0] if not process.stdout.closed else "")


def alive(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def descendants(pid):
    children = []
    with suppress(OSError):  # it may end meanwhile
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, file.read_text().split())
    return children + [each for child in children for each in descendants(child)]


def hosts(process):
    """The process id that each node runs in."""
    found = {}
    for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
        if "--graph" in words:
            found |= dict.fromkeys(words[: words.index("--graph")], int(child))
        else:  # forked by `lanekeep drive`
            found |= dict.fromkeys(PROCESSES.get(Path(f"/proc/{child}/comm").read_text()[3:-1], ()), int(child))
    return found


class Observer:
    def __init__(self):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node("observer", namespace="lanekeep", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.heard = defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def listen(self, topic, kind=None):
        """The list that its messages, or its stamps and records, are added to."""
        from lanekeep_nodes.base import message_type, qos

        def keep(message):
            entry = (stamp_of(message), from_named(kind, message.name, message.position)) if kind else message
            self.heard[topic].append(entry)

        self.node.create_subscription(message_type(topic), topic.name, keep, qos(topic, 1000))
        return self.heard[topic]

    def publisher(self, topic):
        from lanekeep_nodes.base import message_type, qos

        return self.node.create_publisher(message_type(topic), topic.name, qos(topic, 10))

    def until(self, holds, each=lambda: None):
        give_up_s = time.monotonic() + PATIENCE_S
        while not holds():
            assert time.monotonic() < give_up_s, "it never happened"
            each()
            self._executor.spin_once(timeout_sec=0.02)

    def for_seconds(self, seconds, each=lambda: None):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s, each)

    def call(self, name, kind=None, **fields):
        from std_srvs.srv import Trigger

        kind = kind or Trigger
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()
