"""CARLA's Python client with its server, as far as carla-ros-bridge uses them in synchronous mode.

As in LibCarla, a control takes effect at the start of the next tick, an actor reports its state as of the last tick,
and sensor data comes from another thread. The folder that FAKE_CARLA names is the test's side of it:

settings.json   `tick_s`, the time that a tick takes, and `town`, as carla_server.Town takes it
ticks.jsonl     is written here: each tick's simulated time, steady time, control and speed
dead            once this file exists, the server no longer answers
port-8000       once this file exists, a Traffic Manager cannot start
"""

import json
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Lock
from types import SimpleNamespace

import cv2
import numpy as np
from carla_server import START_S, STEP_S, Body, Town, lens

FOLDER = Path(os.environ["FAKE_CARLA"])
SETTINGS = json.loads((FOLDER / "settings.json").read_text())
VERSION = "0.9.16"
cv2.setNumThreads(0)


class _Enumeration:
    def __getattr__(self, name):
        return name


CityObjectLabel = ColorConverter = TrafficLightState = _Enumeration()
WalkerControl = WeatherParameters = SimpleNamespace


@dataclass
class Vector3D:
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


Location = Vector3D


@dataclass
class Rotation:
    """In degrees. Pitch is positive upwards, and yaw to the right."""

    pitch: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0


@dataclass
class Transform:
    location: Location = field(default_factory=Location)
    rotation: Rotation = field(default_factory=Rotation)

    def get_matrix(self):
        """The fake's actors never roll."""
        (cp, sp), (cy, sy) = ((math.cos(a), math.sin(a)) for a in np.radians([self.rotation.pitch, self.rotation.yaw]))
        x, y, z = vars(self.location).values()
        return [[cp * cy, -sy, -sp * cy, x], [cp * sy, cy, -sp * sy, y], [sp, 0, cp, z], [0, 0, 0, 1]]

    def get_inverse_matrix(self):
        return np.linalg.inv(self.get_matrix()).tolist()


@dataclass
class VehicleControl:
    throttle: float = 0.0
    steer: float = 0.0
    brake: float = 0.0
    hand_brake: bool = False
    reverse: bool = False
    manual_gear_shift: bool = False
    gear: int = 0


class _Figures(SimpleNamespace):
    """Of physics, where those that no test looks at are all 1."""

    def __getattr__(self, name):
        return 1.0


class Actor:
    def __init__(self, world, blueprint, transform, parent):
        self.id, self.type_id, self.attributes = next(world.ids), blueprint.id, blueprint.attributes
        self.parent, self.is_alive, self._world, self._transform = parent, True, world, transform

    def get_transform(self):
        return self._transform

    def destroy(self):
        self._world.call()
        self.is_alive = False
        self._world.note(destroyed=self.type_id)


class Vehicle(Actor):
    def __init__(self, world, *rest):
        super().__init__(world, *rest)
        self.body, self.next_control = Body(world.town), VehicleControl()
        self.take_snapshot(self.next_control)

    def take_snapshot(self, control):
        body, self._control = self.body, control
        rotation = Rotation(math.degrees(body.climb), math.degrees(body.yaw))
        self._transform = Transform(Location(body.x, body.y, body.z), rotation)
        self._velocity = Vector3D(*(float(body.speed * row[0]) for row in self._transform.get_matrix()[:3]))
        self._angular_velocity = Vector3D(z=math.degrees(body.yaw_rate))

    def get_control(self):
        return self._control

    def get_velocity(self):
        return self._velocity

    def get_angular_velocity(self):
        return self._angular_velocity

    def get_acceleration(self):
        return Vector3D()

    def get_physics_control(self):
        """Wheels are placed in the world's frame, in centimetres."""
        matrix = np.array(self._transform.get_matrix())
        wheels = [
            _Figures(max_steer_angle=math.degrees(lock), position=Vector3D(*100 * (matrix @ (x, -y, 0.35, 1))[:3]))
            for x, y, lock in self.body.wheels()
        ]
        return _Figures(wheels=wheels, use_gear_autobox=True, center_of_mass=Vector3D())

    def apply_control(self, control):
        self.next_control = control

    def set_transform(self, transform):
        with self._world.physics:
            self.body.place(transform.location.x, -transform.location.y, -math.radians(transform.rotation.yaw))

    def set_target_velocity(self, velocity):
        with self._world.physics:
            self.body.speed = math.hypot(velocity.x, velocity.y)

    def set_target_angular_velocity(self, _velocity):
        self.body.yaw_rate = 0.0

    def set_autopilot(self, _enabled):
        """Either way, the client starts a Traffic Manager."""
        if (FOLDER / "port-8000").exists():
            raise RuntimeError("the Traffic Manager cannot bind its port")


class Sensor(Actor):
    def __init__(self, world, blueprint, transform, parent):
        super().__init__(world, blueprint, transform, parent)
        self.is_listening, self.draw = False, None
        if self.type_id.startswith("sensor.camera"):
            place = transform.location.x, transform.location.z, -transform.rotation.pitch
            self.draw = lens(world.town, self.type_id, self.attributes, *place)
            self.draw(parent.body)  # the first picture loads the renderer

    def listen(self, callback):
        self.callback, self.is_listening = callback, True

    def stop(self):
        self.is_listening = False

    def image(self, frame, time_s):
        size = {"width": int(self.attributes["image_size_x"]), "height": int(self.attributes["image_size_y"])}
        data = {"raw_data": self.draw(self.parent.body), "convert": lambda _palette: None}
        return SimpleNamespace(frame=frame, timestamp=time_s, transform=self._transform, **size, **data)


class _Blueprint:
    def __init__(self, name):
        self.id, self.attributes = name, {"sensor_tick": "0.0"} if name.startswith("sensor.camera") else {}

    def set_attribute(self, key, value):
        self.attributes[key] = value


class World:
    debug = None

    def __init__(self, client):
        self.town, self.ids, self.physics = Town(SETTINGS["town"]), count(100), Lock()
        self._client, self._actors, self._frame = client, {}, 0
        self._settings = SimpleNamespace(synchronous_mode=False, fixed_delta_seconds=None)
        self._stream = ThreadPoolExecutor(1)

    def call(self):
        """What every request that waits for the server's answer begins with."""
        if (FOLDER / "dead").exists():
            time.sleep(self._client.timeout_s)
            raise RuntimeError(f"time-out of {self._client.timeout_s * 1000:.0f}ms while waiting for the simulator")

    def note(self, **facts):
        with (FOLDER / "ticks.jsonl").open("a") as log:
            log.write(json.dumps(facts) + "\n")

    def get_settings(self):
        return copy(self._settings)

    def apply_settings(self, settings):
        self._settings = copy(settings)

    def get_map(self):
        return SimpleNamespace(name=self.town.name, to_opendrive=lambda: self.town.opendrive, get_spawn_points=list)

    def get_blueprint_library(self):
        return SimpleNamespace(find=_Blueprint)

    def get_actors(self):
        return [actor for actor in list(self._actors.values()) if actor.is_alive]

    def get_actor(self, number):
        return self._actors.get(number)

    def spawn_actor(self, blueprint, transform, parent):
        self.call()
        actor = (Vehicle if blueprint.id.startswith("vehicle") else Sensor)(self, blueprint, transform, parent)
        self._actors[actor.id] = actor
        return actor

    def set_weather(self, weather):
        self.town.set_weather(weather)

    def get_snapshot(self):
        return SimpleNamespace(timestamp=SimpleNamespace(elapsed_seconds=START_S + self._frame * STEP_S))

    def tick(self):
        self.call()
        began_s, actors = time.monotonic(), self.get_actors()
        controls = [(actor, actor.next_control) for actor in actors if isinstance(actor, Vehicle)]
        self._frame += 1
        time_s = self.get_snapshot().timestamp.elapsed_seconds
        with self.physics:
            for vehicle, control in controls:
                vehicle.body.step(control)
                vehicle.take_snapshot(control)
                pedals = [control.steer, control.throttle, control.brake]
                self.note(time_s=time_s, steady_s=began_s, control=pedals, speed=vehicle.body.speed)
            cameras = [actor for actor in actors if isinstance(actor, Sensor) and actor.draw and actor.is_listening]
            images = [(camera.callback, camera.image(self._frame, time_s)) for camera in cameras]
        time.sleep(max(began_s + SETTINGS["tick_s"] - time.monotonic(), 0))
        for callback, image in images:
            self._stream.submit(callback, image)
        return self._frame


class Client:
    def __init__(self, host, port):
        self.timeout_s, self._world = 5.0, World(self)

    def set_timeout(self, seconds):
        self.timeout_s = seconds

    def get_client_version(self):
        return VERSION

    def get_server_version(self):
        self._world.call()
        return VERSION

    def get_available_maps(self):
        return [f"/Game/{self._world.town.name}"]

    def get_world(self):
        return self._world

    def load_world(self, _name):
        """The server has one town."""
        return self._world

    generate_opendrive_world = load_world
