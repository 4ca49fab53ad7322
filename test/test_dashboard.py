"""The page in a real browser, against the real graph."""

import json
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from browsing import chromium, serving
from car_faults import driving, until
from emulated_car import EmulatedCar
from running import lanekeep
from websockets.sync.client import connect

from lanekeep import Dataset
from lanekeep.data import topics
from lanekeep.driving.records import Decision, Phase, Reason, Verdict
from lanekeep.files import shipped

pytest.importorskip("rclpy")
pytest.importorskip("selenium")
from selenium.webdriver import ActionChains, Keys

MARKUP = "<img src=x onerror=alert(1)>&amp;"


class Page:
    def __init__(self, browser, link, observer):
        self.browser, self._observer = browser, observer
        browser.get(link)

    def __getitem__(self, name):
        return self.browser.find_element("css selector", name)

    def picture(self, name):
        return self.browser.execute_script(f"const it = $('{name}'); return it.naturalWidth ? it.src : ''")

    def keep_control(self):
        """Again if need be: on a busy machine, a late heartbeat rightly stops the car."""
        self.browser.execute_script("if (wheel === 'free') $('take').click(); if (view) $('arm').click()")
        self._observer.for_seconds(0.15)


def test_a_person_watches_takes_over_records_and_stops_the_car(observer):
    model = shutil.copy(shipped("models/road.onnx"), f"{MARKUP}.onnx")
    applied, decisions = observer.listen(topics.APPLIED, Verdict), observer.listen(topics.DECISION, Decision)
    arguments = "sim", "--map", "highway:1", "--model", model, "--expert", "browser", "--speed", 3
    with serving(*arguments) as (drive, link), chromium() as browser:
        page, frames = Page(browser, link, observer), set()

        def moving():
            return applied and applied[-1][1].speed_mps > 0

        observer.until(lambda: len(frames) > 5 and page.picture("saliency"), lambda: frames.add(page.picture("camera")))
        assert page["#model"].text == model
        observer.until(lambda: "model drives" in page["#driver"].text and "ms" in page["#latency-words"].text)
        assert page["#map"].is_displayed()

        page["#record"].click()
        page["[data-action='hint left']"].click()
        observer.until(lambda: page["#frames"].text.endswith("frames"))
        timers = []

        def steer():
            page.keep_control()
            ActionChains(browser).key_down(Keys.LEFT).pause(0.1).key_up(Keys.LEFT).key_down(Keys.UP).perform()
            timers.extend(map(float, re.findall(r"[\d.]+", page["#timer"].text)))
            observer.for_seconds(0.1)

        observer.until(lambda: (np.diff(timers) < 0).any(), steer)
        assert max(timers) <= 1.5
        observer.until(lambda: any(d.phase is Phase.TAKEOVER and d.curvature > 0 for _, d in decisions), steer)
        observer.until(lambda: sum(d.phase is Phase.TAKEOVER and not d.stabilizing for _, d in decisions) > 30, steer)
        page["[data-action='hint auto']"].click()
        observer.for_seconds(0.5)
        ActionChains(browser).key_up(Keys.UP).perform()

        driven_before = sum(verdict.speed_mps > 0 for _, verdict in applied)  # what follows is discarded
        observer.until(
            lambda: sum(verdict.speed_mps > 0 for _, verdict in applied) > driven_before + 110, page.keep_control
        )
        observer.until(moving, page.keep_control)
        ActionChains(browser).send_keys(Keys.SPACE).perform()
        observer.until(lambda: applied[-1][1][1:] == (0, Reason.EMERGENCY_STOP))
        observer.until(lambda: "emergency stop" in page["#driver"].text)
        held_ns = applied[-1][0]
        observer.until(lambda: applied[-1][0] > held_ns + 5.2e9)
        page["#discard"].click()
        observer.until(lambda: "are marked" in page["#note"].text)
        page["#record"].click()
        observer.until(lambda: page["#frames"].text == "Not recording")

        observer.until(moving, page.keep_control)
        assert browser.get_log("browser") == []
        browser.get("about:blank")
        observer.until(lambda: applied[-1][1][1:] == (0, Reason.CONTROLLER_LOST))
        drive.send_signal(signal.SIGINT)
        assert drive.wait(30) == 0

    lanekeep("convert", *Path("bags").iterdir(), "-o", "data")
    data = Dataset.open("data")
    assert len(data) >= 10
    assert data.curvature.max() > 0
    assert (data.labels["turn"] == 1).any()
    assert data.info.sources[0].cut["discarded while driving"] > 200  # the standstill, and the driving before it


def test_a_thumb_steers_and_a_page_that_falls_asleep_stops_the_car(observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    arguments = "sim", "--model", "none", "--mode", "expert", "--expert", "browser", "--speed", 1
    with serving(*arguments) as (_, link), chromium(420, 1000) as browser:
        page = Page(browser, link, observer)
        observer.until(lambda: applied and applied[-1][1].reason is Reason.CONTROLLER_LOST)  # it waits for a driver

        def press_on_the_right():
            page.keep_control()
            if page["#pad"].is_displayed():
                box = browser.execute_script("return $('pad').getBoundingClientRect().toJSON()")
                spot = {"x": box["right"] - 20, "y": box["top"] + 20}
                browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [spot]})

        observer.until(lambda: applied[-1][1].speed_mps > 0 and applied[-1][1].curvature < -0.1, press_on_the_right)
        browser.execute_cdp_cmd("Page.setWebLifecycleState", {"state": "frozen"})
        observer.until(lambda: applied[-1][1][1:] == (0, Reason.CONTROLLER_LOST))


def test_a_real_car_is_armed_only_by_a_page_that_stays():
    with EmulatedCar("hat-v4", "car") as car, driving(car, "--dashboard", "local:0") as run:
        address = re.search(rb"Dashboard: http(\S+)", run.shown)[1].decode()
        with connect(f"ws{address}control", proxy=None) as page, connect(f"ws{address}view", proxy=None) as view:

            def send(action=None):
                page.send(json.dumps({"action": action}))
                return json.loads(page.recv())

            until(lambda: view.send("saliency") or "saliency" in json.loads(view.recv()))
            assert "Take control first" in send("arm")["note"]
            assert not car.driven
            until(lambda: car.driven, lambda: (send("take"), send("arm")))
            until(lambda: not car.driven)  # the page has gone silent
            until(
                lambda: b"Stopped: controller lost" in run.shown, lambda: (send("take"), send("arm"), time.sleep(0.6))
            )
