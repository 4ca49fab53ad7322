"""Who gets in, and what they may send. The vehicle here only notes what reaches it."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from browsing import serving
from car_faults import until
from hypothesis import given
from hypothesis import strategies as st
from roads import LANE_M, one_road, world_of
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from lanekeep import LanekeepError, Pilot
from lanekeep.dashboard.access import Access, Address
from lanekeep.dashboard.saliency import Saliency
from lanekeep.dashboard.server import Dashboard
from lanekeep.dashboard.wheel import TIMEOUT_S, Wheel
from lanekeep.driving.geometry import Pose
from lanekeep.driving.preprocess import prepare
from lanekeep.files import shipped
from lanekeep.sim.look import random_look
from lanekeep.sim.render import Renderer


class Notes(list):
    def view(self, saliency, known):
        return {"version": 0, "camera": "x" * 200_000}

    def steer(self, wanted):
        self.append(wanted.steer)

    def act(self, action, tell):
        self.append(action)

    def abandoned(self, on_purpose):
        self.append("released" if on_purpose else "lost")


@pytest.fixture
def served():
    with closing(Dashboard(Address.parse("local:0"), heard := Notes(), False)) as dashboard:
        yield dashboard.links[0], heard


def status(link, **headers):
    parts = urlsplit(link)
    with closing(HTTPConnection(parts.netloc, timeout=30)) as connection:
        connection.request("GET", f"{parts.path}?{parts.query}", headers=headers)
        return connection.getresponse().status


def socket_to(link, name="control", **options):
    parts = urlsplit(link)
    return connect(f"ws://{parts.netloc}/{name}?{parts.query}", proxy=None, **options)


def send(page, **fields):
    page.send(json.dumps(fields))
    return json.loads(page.recv())


def test_by_default_it_listens_on_loopback_alone():
    assert Address.parse("local").host == Address.parse(" 9000").host == "127.0.0.1"
    assert Address.parse("Network:80") == ("0.0.0.0", range(80, 81))
    for wrong in ("", "everywhere", "local:99999", "300.1.1.1"):
        with pytest.raises(LanekeepError, match="local, network, off"):
            Address.parse(wrong)


def test_a_foreign_origin_or_host_is_refused(served):
    link, heard = served
    assert status(link) == status(link, Host="localhost:9000") == 200
    assert status(link, Host="rebound.invalid") == status(link, Origin="http://other.invalid") == 403
    for origin in ("http://other.invalid", "null", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(link, origin=origin)
    with socket_to(link, origin=link.rstrip("/")) as page:
        send(page, action="arm")
    assert heard == ["arm"]


def test_at_any_other_address_it_needs_the_token_that_it_prints():
    pytest.importorskip("rclpy")
    with serving("sim", "--seconds", 60, listen="127.0.0.2:0") as (drive, link):
        assert "▀" in "".join(drive.stdout.readline() for _ in range(5))  # the QR code
        bare = link.partition("?")[0]
        assert [status(each) for each in (link, bare, f"{bare}?token=", link[:-1], f"{bare}?token=%C3%A9")] == [
            200,
            *[403] * 4,
        ]
        for name in ("control", "view"):
            with pytest.raises(InvalidStatus, match="403"):
                socket_to(bare, name)
        with socket_to(link) as page:
            assert send(page, action="take")["wheel"] == "yours"


@given(st.text(), st.lists(st.text(), max_size=2), st.lists(st.text(), max_size=2), st.booleans())
def test_no_request_gets_in_without_the_token(target, hosts, origins, right_host):
    assert Access("0.0.0.0").refusal(target, ["192.0.2.1:8642"] if right_host else hosts, origins)


@pytest.mark.parametrize(
    "message",
    ["", "[]", "{", '{"steer": 2}', '{"steer": NaN}', '{"steer": "1"}', '{"action": "fly"}', "[" * 400, " " * 600],
)
def test_a_malformed_or_oversized_message_ends_the_connection_and_stops_the_car(served, message):
    link, heard = served
    with socket_to(link) as page:
        send(page, action="take", steer=0.5)
        page.send(message)
        with pytest.raises(ConnectionClosed, match=r"received 100[89]"):
            page.recv()
    until(lambda: len(heard) == 2)
    assert heard == [0.5, "lost"]


def test_one_page_drives_and_another_can_only_stop(served):
    link, heard = served
    with socket_to(link) as first, socket_to(link) as second:
        send(first, action="take", steer=0.25)
        assert [send(second, action=action, steer=1)["wheel"] for action in ("take", "arm", "stop")] == ["taken"] * 3
        send(first, action="release")
    assert heard == [0.25, "stop", "released"]


def test_a_viewer_that_never_reads_holds_up_nobody(served):
    link, heard = served
    with socket_to(link, "view", max_queue=1, close_timeout=0) as stuck, socket_to(link) as page:
        for _ in range(100):
            stuck.send("view")
        for _ in range(20):
            send(page, action="stop")
    assert heard == ["stop"] * 20


def test_an_input_that_was_held_up_does_not_steer():
    wheel, page = Wheel(), object()
    wheel.take(page, 10.0)
    assert wheel.hear(page, 10.05, 10.1)
    assert not wheel.hear(page, 10.15, 10.16 + TIMEOUT_S)
    assert [wheel.expired(10.16 + TIMEOUT_S), wheel.expired(11.0), wheel.holder] == [True, False, None]


def test_the_saliency_of_the_shipped_model_lies_on_the_lines():
    pilot = Pilot.load("road")
    renderer, steps = Renderer(world_of(one_road()).polygons, pilot.camera), pilot.info.preprocessing
    look = random_look(np.random.default_rng(3))
    prepared = prepare(renderer.render(Pose(100, -LANE_M / 2, 0), look), pilot.camera, steps)
    mask = Saliency(shipped("models/road.onnx").read_bytes(), pilot.info)(prepared)

    def along(left_m):
        x, y, depth = pilot.camera.ground_to_pixels() @ [np.linspace(6, 10, 9), [left_m] * 9, [1] * 9]
        return mask[(y / depth).astype(int) - steps.first_row(pilot.camera), (x / depth).astype(int)].mean()

    assert min(along(LANE_M / 2), along(-LANE_M / 2)) > 1.5 * along(0)
