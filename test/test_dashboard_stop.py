"""The page's Stop in a real browser, under fingers and over a link that stalls."""

import json
import time
from contextlib import closing

import numpy as np
import pytest
from browsing import Relay, chromium, serving
from car_faults import until
from websockets.sync.client import connect

from lanekeep.dashboard.access import Address
from lanekeep.dashboard.scene import Scene
from lanekeep.dashboard.server import Dashboard
from lanekeep.data import topics
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Moment, Reason, Verdict


class FarCar:
    """The graph behind the server. It notes what reaches it."""

    def __init__(self):
        self.heard, self.guard_answers, self.frozen = [], True, False
        self.scene = Scene("", 1.5, {"modes": "autopilot expert", "can_steer": True, "real_car": True, "model": ""})
        self.scene.use_rig(Rig())
        self.scene.words |= {"reason": "none", "mode": "expert"}
        self.scene.frame = lambda: np.full((30, 40, 3), (90, 160, 90), np.uint8)

    def view(self, saliency, known):
        if not self.frozen:
            self.scene.moment = Moment(time.monotonic_ns(), applied=Verdict(0.0, 1.0))
        return self.scene.view(saliency, known)

    def act(self, action, tell):
        self.heard.append(action)
        if action == "stop" and self.guard_answers:
            self.scene.words["reason"] = "emergency stop"
            tell("stopped until armed")

    def steer(self, wanted): ...
    def abandoned(self, on_purpose): ...


class Phone:
    def __init__(self, browser, link):
        self.browser = browser
        browser.get(link)
        self.until_it(lambda: self.shows("m/s"))

    def shows(self, words):
        return words.lower() in self.browser.execute_script("return document.body.innerText").lower()

    def until_it(self, holds):
        until(holds, lambda: time.sleep(0.05))

    def finger(self, selector, number=0):
        box = self.browser.execute_script(
            "return document.querySelector(arguments[0]).getBoundingClientRect()", selector
        )
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "id": number}

    def touch(self, kind, *fingers):
        self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})

    def tap(self, selector, *resting):
        self.touch("Start", *resting, finger := self.finger(selector, 1))
        self.touch("End", finger)


@pytest.fixture(scope="module")
def browser():
    with chromium(500, 1000) as opened:
        opened.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 5})
        yield opened


@pytest.fixture
def car():
    far = FarCar()
    with closing(Dashboard(Address.parse("local:0"), far, False)) as server, Relay(server.links[0]) as far.relay:
        yield far


@pytest.fixture
def phone(browser, car):
    yield Phone(browser, car.relay.link)
    browser.get("about:blank")


def test_a_second_finger_stops_the_car_and_presses_other_buttons_once(phone, car):
    phone.until_it(lambda: phone.shows("Let go") or phone.tap("#take") or time.sleep(0.5))
    phone.touch("Start", thumb := phone.finger("#pad"))
    phone.tap("[data-action='hint left']", thumb)
    phone.until_it(lambda: car.heard)
    phone.tap("#stop", thumb)
    phone.until_it(lambda: "stop" in car.heard)
    phone.touch("End")
    assert car.heard[:2] == ["hint left", "stop"]


@pytest.mark.parametrize(("right", "down"), [(0, 40), (-30, 0)])
def test_a_tap_that_slides_stops_the_car(phone, car, right, down):
    phone.touch("Start", finger := phone.finger("#stop"))
    for share in (0.5, 1):
        phone.touch("Move", finger | {"x": finger["x"] + share * right, "y": finger["y"] + share * down})
    phone.touch("End")
    phone.until_it(lambda: "stop" in car.heard)


def test_a_stop_that_the_guard_has_not_confirmed_is_said_and_repeated(phone, car):
    car.guard_answers = False
    phone.tap("#stop")
    phone.until_it(lambda: car.heard.count("stop") > 5 and phone.shows("Stop is not confirmed"))
    car.guard_answers = True
    phone.until_it(lambda: phone.shows("has confirmed the stop") and not phone.shows("not confirmed"))


def test_a_stop_gets_through_while_no_answer_does(phone, car):
    car.relay.to_page.clear()
    phone.until_it(lambda: phone.shows("No answer from the car"))
    phone.tap("#stop")
    phone.until_it(lambda: "stop" in car.heard and phone.shows("Stop is not confirmed"))


def test_a_picture_that_stands_still_is_not_shown_as_live(phone, car):
    car.frozen = True
    phone.until_it(lambda: phone.shows("not live") and not phone.shows("m/s"))
    car.frozen = False
    phone.until_it(lambda: phone.shows("m/s"))


def test_a_stop_takes_back_the_arming_that_was_under_way(phone, car):
    car.scene.words["reason"] = "disarmed"
    phone.until_it(lambda: phone.shows("disarmed"))
    phone.browser.execute_script("$('arm').click(); $('stop').click()")
    phone.until_it(lambda: "stop" in car.heard)
    time.sleep(1)
    assert "arm" not in car.heard


def test_a_request_to_arm_that_was_held_up_does_not_undo_a_stop(car):
    address = f"{car.relay.link.replace('http', 'ws')}control"
    with connect(address, proxy=None) as old, connect(address, proxy=None) as new:
        for page, action in ((old, None), (new, "stop"), (old, "arm")):
            page.send(json.dumps({"action": action}))
            page.recv()
    assert car.heard == ["stop"]


def test_a_stop_on_a_stalled_link_is_said_to_be_unconfirmed_and_reaches_the_guard_once_it_can(browser, observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    with serving("sim", "--map", "highway:1", "--speed", 2) as (_, link), Relay(link) as relay:
        observer.until(lambda: applied and applied[-1][1].speed_mps)
        phone = Phone(browser, relay.link)
        relay.stall()
        observer.until(lambda: phone.shows("No answer from the car") and phone.shows("not live"))
        phone.tap("#stop")
        observer.until(lambda: phone.shows("Stop is not confirmed"))
        assert all(verdict.reason is not Reason.EMERGENCY_STOP for _, verdict in applied)

        relay.carry_only_new_connections()
        observer.until(lambda: phone.shows("has confirmed the stop"))
        observer.until(lambda: applied[-1][1][1:] == (0, Reason.EMERGENCY_STOP))
        observer.until(lambda: phone.shows("stopped: emergency stop"))
        observer.until(lambda: applied[-1][1].speed_mps, lambda: phone.tap("#arm") or observer.for_seconds(0.3))
        browser.get("about:blank")
