"""The dashboard as a node. It hears the busy topics only while a page is looking."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, get_args

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from lanekeep.dashboard.access import Address
from lanekeep.dashboard.scene import Scene
from lanekeep.dashboard.server import Dashboard
from lanekeep.dashboard.wheel import Action, Input
from lanekeep.data import topics
from lanekeep.driving.geometry import Pose
from lanekeep.driving.images import to_rgb
from lanekeep.driving.records import Mode, Recording
from lanekeep_nodes import frames
from lanekeep_nodes.base import LanekeepNode, image_topic, message_type
from lanekeep_nodes.messages import rig_from, route_from
from lanekeep_nodes.parameters import DashboardParameters

TICK_S = 0.025
ARMING_S = 1.0  # after this long, a request to arm that has no answer is taken for lost
Tell = Callable[[str], None]


class DashboardNode(LanekeepNode[DashboardParameters]):
    def __init__(self) -> None:
        super().__init__("dashboard", DashboardParameters)
        settings = self.settings
        facts = settings.model_dump(include={"modes", "can_steer", "real_car"}) | {"model": Path(settings.model).name}
        self._scene = scene = Scene(settings.model, settings.stabilization_s, facts)
        self.view = scene.view
        self._requests: SimpleQueue[tuple[str, Tell]] = SimpleQueue()
        self._enders: list[Callable[[], object]] = []
        self._image_type = message_type(image_topic(settings.image))

        services = {"stop": "guard/emergency_stop", "arm": "guard/arm", "lost": "guard/controller_lost"}
        services |= {"discard": "recorder/discard"} | {mode: f"arbiter/{mode}" for mode in get_args(Mode)}
        self._triggers = {action: self.create_client(Trigger, name) for action, name in services.items()}
        self._recorder = self.create_client(SetBool, "recorder/record")
        self._joy, self._hint = self.publisher(topics.WHEEL, 1), self.publisher(topics.HINT)
        self.subscribe(topics.RIG, lambda message: scene.use_rig(rig_from(message)))
        for word, topic in (("mode", topics.MODE), ("reason", topics.REASON), ("hint", topics.HINT)):
            self.subscribe(topic, partial(self._on_word, word))
        self.subscribe_record(topics.RECORDING, Recording, self._on_recording, 1)
        self._arming_until_s = 0.0
        self.every(TICK_S, self._tick)

        self._server = Dashboard(Address.parse(settings.listen), self, settings.real_car)
        print(*(f"Dashboard: {link}" for link in self._server.links), sep="\n", flush=True)
        if self._server.has_token:
            import segno

            segno.make(self._server.links[0]).terminal(compact=True, border=2)
            print("Whoever has this link can drive the car.", flush=True)

    def close(self, failed: bool) -> None:
        self._server.close()

    def steer(self, wanted: Input) -> None:
        self._joy.publish(Joy(axes=[float(wanted.steer), float(wanted.speed)], buttons=[int(wanted.hold)]))

    def act(self, action: Action, tell: Tell) -> None:
        self._requests.put((action, tell))

    def abandoned(self, on_purpose: bool) -> None:
        if self.settings.real_car or not on_purpose:
            self._requests.put(("lost", lambda _: None))

    def _tick(self) -> None:
        self._server.tick()
        while not self._requests.empty():
            self._do(*self._requests.get())
        if self._server.watched and not self._enders:
            self._listen()
        while not self._server.watched and self._enders:
            self._enders.pop()()
            self._scene.frame = None

    def _do(self, action: str, tell: Tell) -> None:
        # The guard may serve a request to arm after a later stop. The page's next repeat of that stop is the sure one.
        is_told = action in ("end recording", "discard") or (
            action == "stop" and time.monotonic() > self._arming_until_s
        )
        if action == "arm":
            self._arming_until_s = time.monotonic() + ARMING_S

        def answered(future: Any) -> None:
            if action == "arm":
                self._arming_until_s = 0.0
            if not (answer := future.result()).success or is_told:
                tell(answer.message)

        if action.startswith("hint "):
            self._hint.publish(String(data=action.removeprefix("hint ")))
        elif action in ("record", "end recording"):
            self._recorder.call_async(SetBool.Request(data=action == "record")).add_done_callback(answered)
        elif self._triggers[action].service_is_ready():
            self._triggers[action].call_async(Trigger.Request()).add_done_callback(answered)
        elif action != "stop":  # which the page repeats until it is told
            tell(f"Nothing has been done, since {self._triggers[action].srv_name} does not answer.")

    def _listen(self) -> None:
        subscriptions = [
            self.subscribe_record(topic, kind, partial(self._on_record, field), 1, reliable=False)
            for topic, (field, kind) in topics.OF_A_MOMENT.items()
        ]
        subscriptions += [
            self.subscribe(topics.ODOMETRY, self._on_odometry, 1, reliable=False),
            self.subscribe(topics.DIAGNOSTICS, self._on_diagnostics, reliable=False),
            self.subscribe(topics.ROUTE, lambda message: self._scene.use_route(route_from(message)[0])),
        ]
        self._enders = [partial(self.destroy_subscription, each) for each in subscriptions]
        self._enders.append(frames.listen(self, self.settings.image, self._on_frame))

    def _on_frame(self, cdr: bytes) -> None:
        self._scene.frame = lambda: to_rgb(deserialize_message(cdr, self._image_type))

    def _on_word(self, word: str, message: Any) -> None:
        self._scene.words[word] = message.data

    def _on_recording(self, _stamp_ns: int, status: Recording) -> None:
        self._scene.recording = status

    def _on_record(self, field: str, stamp_ns: int, record: Any) -> None:
        self._scene.moment = self._scene.moment._replace(stamp_ns=stamp_ns, **{field: record})

    def _on_odometry(self, message: Any) -> None:
        pose, speed_mps = Pose.from_ros(message.pose.pose), message.twist.twist.linear.x
        self._scene.moment = self._scene.moment._replace(pose=pose, speed_mps=speed_mps)

    def _on_diagnostics(self, message: Any) -> None:
        ours = (status for status in message.status if status.hardware_id == self.get_namespace().strip("/"))
        for pair in (pair for status in ours for pair in status.values):
            if pair.key == "latency_ms":
                self._scene.words[pair.key] = float(pair.value)
            elif pair.key == "bag":
                self._scene.words[pair.key] = Path(pair.value).name


NODE = DashboardNode
