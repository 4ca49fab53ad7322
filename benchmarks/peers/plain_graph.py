"""The plain baseline: `plain_graph.py STAGE` is one default rclpy process, with lanekeep's model and logic inside."""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.serialization import serialize_message

from lanekeep import Pilot
from lanekeep.data import topics
from lanekeep.data.bag_writer import BagWriter
from lanekeep.driving.arbiter import Arbiter, ArbiterSettings
from lanekeep.driving.geometry import Car
from lanekeep.driving.guard import Guard, GuardSettings
from lanekeep.driving.images import to_rgb
from lanekeep.driving.preprocess import prepare
from lanekeep.driving.records import Command, Guidance, from_named
from lanekeep_nodes.base import message_type
from lanekeep_nodes.messages import image_message, record_message

STAGES = ("preprocess", "pilot", "arbiter", "guard", "recorder")


def relay(node, source, work, target):
    publisher = node.create_publisher(message_type(target), target.name, 10)
    node.create_subscription(
        message_type(source), source.name, lambda m: publisher.publish(work(topics.stamp_of(m), m)), 10
    )


def run(stage):
    rclpy.init()
    node, pilot = rclpy.create_node(stage, namespace="lanekeep"), Pilot.load("road")
    steps, arbiter = pilot.info.preprocessing, Arbiter(ArbiterSettings(), Car(), "autopilot")
    guard = Guard(GuardSettings(), Car(), lockstep=False)

    def preprocess(stamp_ns, image):
        return image_message(stamp_ns, prepare(to_rgb(image), pilot.camera, steps), "rgb8")

    def infer(stamp_ns, image):
        prepared = np.frombuffer(image.data, np.uint8).reshape(steps.shape)
        return record_message(stamp_ns, pilot.infer(prepared, "straight", "right"))

    def decide(stamp_ns, message):
        policy = from_named(Command, message.name, message.position)
        return record_message(stamp_ns, arbiter.step(stamp_ns / 1e9, policy, None, Guidance()))

    def limit(stamp_ns, message):
        guard.command(stamp_ns, from_named(Command, message.name, message.position), time.time_ns(), time.monotonic())
        return record_message(stamp_ns, guard.last)

    chain = topics.IMAGE, topics.INPUT, topics.POLICY, topics.DECISION, topics.APPLIED
    if stage != "recorder":
        place = STAGES.index(stage)
        relay(node, chain[place], (preprocess, infer, decide, limit)[place], chain[place + 1])
        rclpy.spin(node)
    with closing(BagWriter(Path(f"plain-{time.time_ns()}"), "/lanekeep")) as bag:
        for topic in (topics.CAMERA_INFO, chain[0], *chain[2:]):

            def write(message, topic=topic):
                bag.write(topic, topics.stamp_of(message), serialize_message(message))

            node.create_subscription(message_type(topic), topic.name, write, 10)
        rclpy.spin(node)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        run(sys.argv[1])
