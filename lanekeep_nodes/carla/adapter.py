"""CARLA as a vehicle. Images go straight from the bridge to the nodes that need them; all else passes here."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from geometry_msgs.msg import Twist
from std_msgs.msg import Bool

from lanekeep.carla.control import BRAKE, Chassis, Control, Cruise, Steering
from lanekeep.carla.session import Session
from lanekeep.carla.spawning import bridge_camera
from lanekeep.carla.ticks import SAME_TICK_NS, Ticks
from lanekeep.data import topics
from lanekeep.data.topics import stamp_of
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import NO_COMMAND, Command, Reason, Verdict
from lanekeep.errors import LanekeepError
from lanekeep.files import shipped
from lanekeep_nodes.base import message_type
from lanekeep_nodes.carla import bridge
from lanekeep_nodes.carla.controls import Controls
from lanekeep_nodes.carla.presence import Presence
from lanekeep_nodes.discovery import profile_variable
from lanekeep_nodes.messages import pose_message
from lanekeep_nodes.parameters import CarlaParameters
from lanekeep_nodes.referee import RefereeNode

POLL_S = 0.002  # for a control that is held back
NO_CAMERA_NS = 250_000_000  # ticks without a frame for this long get the brake
AUTOPILOT_TICKS, FOREIGN_TICKS = 3, 40  # with controls that are not ours, until we switch autopilot off, and give up
STOCK_MEMORY_BYTES = 2**19  # that Fast DDS shares


class CarlaNode(RefereeNode[CarlaParameters]):
    def __init__(self) -> None:
        super().__init__("carla", CarlaParameters)
        settings = self.settings
        self._ego = ego = bridge.Ego(settings.role, settings.carla.camera_id(settings.camera))
        self._ticks, self._controls = Ticks(paced=not settings.fast), Controls(self, ego)
        self._presence = Presence(self, ego, settings.carla.timeout_s, settings.joining)
        self._first: dict[str, Any] = {}  # what the bridge says once, or always alike
        self._planning: Future[Session] | None = None
        self._session: Session | None = None
        self._begun = self._could_drive = self._driving = self._emergency = False
        self._reason = Reason.NONE
        self._frame_ns = self._odometry_ns = self._judged_ns = self._status_ns = 0
        self._odometry: Any = None
        self._step_s, self._manual_steer = 0.05, math.nan
        self._foreign_ticks = 0

        self._set_pose, self._set_velocity = self.publisher(ego.set_pose), self.publisher(ego.set_velocity)
        self._weather, self._autopilot = self.publisher(bridge.WEATHER), self.publisher(ego.autopilot)
        self._publish_manual = self.record_publisher(topics.EXPERT) if settings.manual_expert else None
        self.subscribe(bridge.WORLD, lambda message: self._first.update(world=message))
        self.subscribe(ego.info, lambda message: self._first.update(vehicle=message))
        self.subscribe(ego.status, self._on_status)
        self.subscribe(ego.camera_info, self._on_camera)
        self.subscribe(ego.odometry, self._on_odometry)
        self.subscribe(ego.collision, self._on_collision)
        self.subscribe(ego.lane_invasion, self._on_lane_invasion)
        self.subscribe(ego.manual, lambda control: setattr(self, "_manual_steer", control.steer))
        self.subscribe(topics.REASON, self._on_reason)
        self.subscribe_record(topics.APPLIED, Verdict, self._on_verdict)
        self.every(POLL_S, self._send_if_due)
        self.every(0.1, self._watch)

    def ready(self) -> bool:
        return self._session is not None

    def begin(self) -> None:
        self._begun = True

    def score(self) -> dict[str, Any] | None:
        return self._session.score() if self._session else None

    def logbooks(self) -> list[dict[str, Any]]:
        return [logbook.entry() for logbook in self._session.logbooks] if self._session else []

    def figures(self) -> dict[str, Any]:
        gain = {"steering_gain": round(self._steering.gain(self._speed_mps), 3)} if self._session else {}
        timing = {"lockstep": self._ticks.in_lockstep, "leads_taken_back": self._ticks.leads}
        return {**self.counts, **gain, **timing, "manual_override": self._controls.overridden}

    def close(self, failed: bool) -> None:
        if self._status_ns:
            self._controls.leave_braked(self._ticks.stamp_ns)
        super().close(failed)

    @property
    def _speed_mps(self) -> float:
        return float(self._odometry.twist.twist.linear.x)

    def _watch(self) -> None:
        self.problem = self._presence.check()
        if self._emergency:
            self._controls.clear_override()
        if self._planning is None and len(self._first) == 3 and self._odometry:
            self._plan(**self._first)
        elif self._session is None and self._planning and self._planning.done():
            self._session = self._planning.result()
            self.announce(self._rig_now, self._session.trial.route)

    def _plan(self, world: Any, vehicle: Any, camera: Any) -> None:
        settings, town = self.settings, world.map_name.rpartition("/")[2]
        if settings.town and not town.lower().startswith(settings.town.lower()):
            raise LanekeepError(f"the bridge serves {town}, not {settings.town}; restart it with that town")
        self._chassis = Chassis.from_wheels([(w.position.x, w.position.y, w.max_steer_angle) for w in vehicle.wheels])
        car = settings.car.changed(wheelbase_m=self._chassis.wheelbase_m, track_m=self._chassis.track_m)
        lens = camera.width, camera.height, camera.k[0]
        mount = settings.mount if settings.mount_known else None
        seen = bridge_camera(*lens, settings.camera, mount, settings.car.wheelbase_m, self._chassis.rear_axle_m)
        self._rig_now, self._steering, self._cruise = Rig(car=car, camera=seen), Steering(self._chassis), Cruise(car)
        self.get_logger().info(f"{town}, {vehicle.type}, camera {seen.width}x{seen.height}, {seen.describe()}")
        if settings.joining and 4 * seen.width * seen.height > STOCK_MEMORY_BYTES:
            self.get_logger().info(
                "if frames this large come late after some minutes, start the bridge with "
                f"{profile_variable()}={shipped('config/dds_large.xml')}"
            )
        # Reading a large map takes longer than the bridge waits for a control.
        plan = world.opendrive, town, settings.scenario, car, settings.starts, settings.weather
        self._planning = ThreadPoolExecutor(1).submit(Session, *plan, settings.restart_every_m)

    def _tick(self, stamp_ns: int) -> None:
        """Called for each of a tick's messages, which come in any order."""
        ticks = self._ticks
        if -(10**9) < stamp_ns - ticks.stamp_ns <= SAME_TICK_NS:
            return
        if stamp_ns < ticks.stamp_ns:  # the clock restarted
            self._frame_ns = self._judged_ns = self._odometry_ns = 0
        ticks.overridden = self._controls.overridden
        ticks.tick(stamp_ns, time.monotonic())
        blind = not self._frame_ns or stamp_ns - self._frame_ns > NO_CAMERA_NS
        could_drive = bool(self._begun and self._session and not self._session.settling and not blind)
        if could_drive and not self._could_drive:
            ticks.sync()
        self._could_drive, self._driving = could_drive, could_drive and (self._driving or not ticks.syncing)
        if blind:  # otherwise even the brake waits for the frame, since the bridge does
            self._answer(BRAKE)

    def _on_status(self, status: Any) -> None:
        stamp_ns, applied = stamp_of(status), Control(*(getattr(status.control, name) for name in Control._fields))
        step_s, self._status_ns = (stamp_ns - self._status_ns) / 1e9, stamp_ns
        if 0 < step_s < 1:
            self._step_s = step_s
        self._tick(stamp_ns)
        self._ticks.read_back(applied)
        ours = any(
            abs(sent.steer - applied.steer) + abs(sent.throttle - applied.throttle) < 1e-3 for sent in self._ticks.sent
        )
        self._foreign_ticks = 0 if ours or self._controls.overridden or not self._begun else self._foreign_ticks + 1
        # Only in need: switching it off starts a Traffic Manager, and the bridge exits if that one's port is taken.
        if self._foreign_ticks == AUTOPILOT_TICKS:
            self._autopilot.publish(Bool(data=False))
        if self._foreign_ticks > FOREIGN_TICKS:
            raise LanekeepError("another client of the CARLA server overwrites the car's control; stop that client")

    def _on_camera(self, info: Any) -> None:
        self._first["camera"] = info
        self._tick(stamp_of(info))
        self._frame_ns = stamp_of(info)
        if self._driving:
            self.publish_frame(self._frame_ns)
        else:
            self._answer(BRAKE)
        self._judge()

    def _on_odometry(self, odometry: Any) -> None:
        self._tick(stamp_of(odometry))
        self._odometry, self._odometry_ns = odometry, stamp_of(odometry)
        self._judge()

    def _on_collision(self, _event: Any) -> None:
        if self._session:
            self._session.crash()

    def _on_lane_invasion(self, _event: Any) -> None:
        if self._session:
            self._session.count("lane_invasions")

    def _judge(self) -> None:
        """Once a tick has both its frame and its pose."""
        stamp_ns, session = self._frame_ns, self._session
        if abs(stamp_ns - self._odometry_ns) > SAME_TICK_NS or stamp_ns == self._judged_ns:
            return
        step_s = (stamp_ns - self._judged_ns) / 1e9 if 0 < stamp_ns - self._judged_ns < 10**9 else self._step_s
        self._judged_ns = stamp_ns
        if session is None or not self._begun:  # the graph may be waiting for images that cannot come
            return
        self._presence.frame()
        if not (self._driving or session.settling):
            return
        pose = Pose.from_ros(self._odometry.pose.pose).moved(self._chassis.rear_axle_m)
        speed_mps, yaw_rate_rps = self._speed_mps, self._odometry.twist.twist.angular.z
        if self._driving:
            self.publish_facts(stamp_ns, pose, speed_mps, yaw_rate_rps, session.progress)
            manual = self._controls.overridden and math.isfinite(self._manual_steer)
            if self._publish_manual:  # the pedals are no speed, so the label is the speed that they gave
                label = Command(self._steering.curvature(self._manual_steer, speed_mps), speed_mps)
                self._publish_manual(stamp_ns, label if manual else NO_COMMAND)
            self._steering.learn(
                self._manual_steer if manual else self._ticks.sent[-1].steer, speed_mps, yaw_rate_rps, step_s
            )
        trial = session.trial
        session.update(pose, step_s, self._reason)
        if session.trial is not trial:
            self.publish_route(session.trial.route, session.progress.route)
        self._pass_on(session)
        self.finished = session.done

    def _pass_on(self, session: Session) -> None:
        if session.weather:
            self._weather.publish(message_type(bridge.WEATHER)(**session.weather))
        if session.teleport:
            pose, z_m = session.teleport
            self._set_pose.publish(pose_message(pose.moved(-self._chassis.rear_axle_m), z_m))
            self._set_velocity.publish(Twist())  # a teleport keeps the velocity
            self._steering.reset()
        session.weather = session.teleport = None

    def _on_reason(self, message: Any) -> None:
        self._emergency = message.data == Reason.EMERGENCY_STOP.text
        if self._emergency:
            self._controls.clear_override()

    def _on_verdict(self, stamp_ns: int, verdict: Verdict) -> None:
        self._reason = verdict.reason
        age_ns = abs(stamp_ns - self._ticks.stamp_ns)
        if self._ticks.in_lockstep and age_ns > SAME_TICK_NS:
            return  # the bridge waits for the answer to a newer frame
        if self._session is None or self._session.settling or not self._driving or age_ns > NO_CAMERA_NS:
            self._answer(BRAKE)
            return
        q = self._odometry.pose.pose.orientation
        climb_rad = math.asin(min(max(2 * (q.x * q.z - q.w * q.y), -1.0), 1.0))
        pedals = self._cruise.pedals(verdict.speed_mps, self._speed_mps, climb_rad, self._step_s)
        self._answer(Control(self._steering.steer(verdict.curvature, self._speed_mps), *pedals))

    def _answer(self, control: Control) -> None:
        self._ticks.answer(control, time.monotonic())
        self._send_if_due()

    def _send_if_due(self) -> None:
        stamp_ns = self._ticks.stamp_ns
        if control := self._ticks.due(time.monotonic(), self.recorder_lags(stamp_ns)):
            self._controls.send(stamp_ns, control)


NODE = CarlaNode
