"""Bags with known contents, written through the recorder's own writer, and read back by other libraries."""

import json
import math
from collections import defaultdict

import numpy as np
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.typesys import Stores, get_typestore

from lanekeep.data import topics
from lanekeep.data.bag_writer import BagWriter
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Command, Decision, Guidance, Phase, Verdict

STORE = get_typestore(Stores.ROS2_HUMBLE)
STEP_NS = 50_000_000


def make(kind, **fields):
    return STORE.types[kind](**fields)


def header(stamp_ns):
    stamp = make("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    return make("std_msgs/msg/Header", stamp=stamp, frame_id="")


def cdr(kind, **fields):
    return bytes(STORE.serialize_cdr(make(kind, **fields), kind))


def image_cdr(stamp_ns, rgb):
    height, width, _ = rgb.shape
    fields = {"height": height, "width": width, "encoding": "rgb8", "is_bigendian": 0, "step": 3 * width}
    return cdr(topics.IMAGE.type, header=header(stamp_ns), **fields, data=rgb.ravel())


def record_cdr(stamp_ns, record):
    values = {"position": np.array(record, float), "velocity": np.zeros(0), "effort": np.zeros(0)}
    return cdr(topics.EXPERT.type, header=header(stamp_ns), name=list(record._fields), **values)


def frame_messages(number, takeover_at=math.inf, speed=5.0, size=(120, 160)):
    """Frame `number` has that grey level, and a label of `number` / 1000."""
    stamp_ns = (number + 1) * STEP_NS
    since_s = (number - takeover_at) / 20 if number >= takeover_at else math.inf
    records = {
        topics.EXPERT: Command(number / 1000, speed),
        topics.POLICY: Command(-0.1, 1.0),
        topics.GUIDANCE: Guidance(1.0, -1.0, math.inf, 0.8 if since_s < 0.5 else 0.0, 0.0),
        topics.DECISION: Decision(-0.2, 1.0, False, Phase.POLICY, since_s, math.inf, 0.0, since_s < 1.5),
        topics.APPLIED: Verdict(-0.2, 1.0),
    }
    image = topics.IMAGE, stamp_ns, image_cdr(stamp_ns, np.full((*size, 3), number % 256, np.uint8))
    return [image, *((topic, stamp_ns, record_cdr(stamp_ns, record)) for topic, record in records.items())]


def write_bag(path, messages, rig=None, version=topics.BAG_FORMAT, close=True):
    writer = BagWriter(path, "/lanekeep")
    writer.write_text(topics.SESSION, 1, json.dumps({"format": version, "image_topic": topics.IMAGE.name}))
    writer.write_text(topics.RIG, 1, (rig or Rig()).model_dump_json())
    for message in messages:
        writer.write(*message)
    writer.close() if close else writer.flush()
    return writer


def decoded(bag):
    """Each topic's messages, by the mcap library and the definitions that the bag itself holds."""
    messages = defaultdict(list)
    with next(bag.glob("*.mcap")).open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages():
            messages[channel.topic.split("/", 2)[2]].append(message)
    return messages
