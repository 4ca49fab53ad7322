"""What every node has: checked and described parameters, topics from one table, and a status."""

from array import array
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from lanekeep.data import topics
from lanekeep.data.topics import Topic, stamp_of
from lanekeep.driving.records import Record, from_named
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings
from lanekeep_nodes.messages import record_message
from lanekeep_nodes.parameters import CameraTopic, flattened, nested

DEPTH = 10
_DIRECT: dict[Topic, list[Callable[..., None]]] = {}  # what this process publishes, and who in it listens
# Parameters that rclpy declares by itself.
_BUILT_IN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def message_type(topic: Topic) -> Any:
    package, kind, name = topic.type.split("/")
    return getattr(import_module(f"{package}.{kind}"), name)


def image_topic(camera: CameraTopic) -> Topic:
    return (topics.COMPRESSED if camera.compressed else topics.IMAGE)._replace(name=camera.topic)


def qos(topic: Topic, depth: int, reliable: bool = True) -> QoSProfile:
    return QoSProfile(
        depth=1 if topic.latched else depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE,
    )


class LanekeepNode[P: Settings](Node):  # type: ignore[misc]
    def __init__(self, name: str, kind: type[P]) -> None:
        super().__init__(name, namespace="lanekeep")
        # rclpy ignores a misspelt parameter in silence, so all that were given are checked here.
        given = {key: p.value for key, p in self._parameter_overrides.items() if not key.startswith(_BUILT_IN)}
        self.settings = self.completed(kind.parse(nested(given), f"node {name}"))
        for key, (value, text) in flattened(self.settings).items():
            descriptor = ParameterDescriptor(description=text, read_only=True)
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        self.counts: Counter[str] = Counter()
        self.problem = ""  # shown as a warning on /diagnostics
        self.finished = False
        self.fault: LanekeepError | None = None  # which ends the process

    def completed(self, given: P) -> P:
        """The parameters that were given, with the rest filled in where the defaults would not suit this vehicle."""
        return given

    def ready(self) -> bool:
        """Whether it could handle a frame now."""
        return True

    def begin(self) -> None:
        """Every node of the graph is ready and connected."""

    def figures(self) -> dict[str, Any]:
        """For /diagnostics."""
        return dict(self.counts)

    def close(self, failed: bool) -> None:
        """The process is ending. Messages can still be sent."""

    def publisher(self, topic: Topic, depth: int = DEPTH) -> Any:
        return self.create_publisher(message_type(topic), topic.name, qos(topic, depth))

    def subscribe(
        self,
        topic: Topic,
        callback: Callable[[Any], None],
        depth: int = DEPTH,
        reliable: bool = True,
        raw: bool = False,
    ) -> Any:
        checked = self.checked(topic.name, callback)
        return self.create_subscription(message_type(topic), topic.name, checked, qos(topic, depth, reliable), raw=raw)

    def checked(self, source: str, callback: Callable[..., object]) -> Callable[..., None]:
        """Keeps our errors from the executor, which would print each with its traceback."""

        def call(*message: Any) -> None:
            try:
                callback(*message)
            except BadMessageError as error:  # it is skipped, and where it mattered the guard stops the car
                self.counts["bad messages"] += 1
                self.problem = f"{source}: {error}"
                self.get_logger().warning(self.problem, throttle_duration_sec=5.0)
            except LanekeepError as error:
                self.fault = self.fault or error

        return call

    def record_publisher(self, topic: Topic) -> Callable[[int, Record], None]:
        message = None

        def refilled(stamp_ns: int, record: Record) -> Any:
            """Making a message costs more than sending it."""
            nonlocal message
            message = message or record_message(stamp_ns, record)
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
            message.position[:] = array("d", record)
            return message

        return self.value_publisher(topic, refilled)

    def value_publisher[T](self, topic: Topic, to_message: Callable[[int, T], Any]) -> Callable[[int, T], None]:
        """Listeners in this process get the value first, so a command does not wait for the reports of its making."""
        publisher, listeners = self.publisher(topic), _DIRECT.setdefault(topic, [])

        def publish(stamp_ns: int, value: T) -> None:
            for listener in listeners:
                listener(stamp_ns, value)
            if not listeners or publisher.get_subscription_count():
                publisher.publish(to_message(stamp_ns, value))

        return publish

    def hear_directly(self, topic: Topic, callback: Callable[[int, Any], None]) -> bool:
        """False where no node of this process publishes it, and DDS has to bring it."""
        if topic in _DIRECT:
            _DIRECT[topic].append(self.checked(topic.name, callback))
        return topic in _DIRECT

    def subscribe_record[R: Record](
        self, topic: Topic, kind: type[R], callback: Callable[[int, R], None], depth: int = DEPTH, reliable: bool = True
    ) -> Any:
        def unpack(message: Any) -> None:
            try:
                record = from_named(kind, message.name, message.position)
            except LanekeepError as error:
                raise BadMessageError(error) from None
            callback(stamp_of(message), record)

        return self.subscribe(topic, unpack, depth, reliable)

    def every(self, period_s: float, callback: Callable[[], object]) -> Any:
        """On the steady clock, which runs while simulated time stands still."""
        checked = self.checked("timer", callback)
        # From Kilted on, a callback that could take an argument is given one.
        return self.create_timer(period_s, lambda: checked(), clock=Clock(clock_type=ClockType.STEADY_TIME))

    def trigger(self, name: str, action: Callable[[], str]) -> None:
        def serve(_request: Any, response: Any) -> Any:
            try:
                response.message, response.success = action(), True
            except LanekeepError as error:
                response.message = str(error)
            return response

        self.create_service(Trigger, f"~/{name}", serve)


class BadMessageError(LanekeepError):
    """One message is unusable. Any other error ends the process."""


class Join:
    """Gathers inputs that share a stamp. A complete frame discards the older ones, so nothing queues up."""

    MAX_WAITING = 64

    def __init__(self, names: list[str], callback: Callable[..., None]) -> None:
        self._count, self._callback = len(names), callback
        self._waiting: dict[int, dict[str, Any]] = {}

    def input(self, name: str) -> Callable[[int, Any], None]:
        def add(stamp_ns: int, value: Any) -> None:
            inputs = self._waiting.setdefault(stamp_ns, {})
            inputs[name] = value
            if len(inputs) == self._count:
                self._waiting = {later: rest for later, rest in self._waiting.items() if later > stamp_ns}
                self._callback(stamp_ns, **inputs)
            elif len(self._waiting) > self.MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]

        return add
