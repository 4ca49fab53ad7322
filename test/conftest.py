import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from installing import copy_of_the_source, run

from lanekeep_nodes.discovery import keep_private

# Set before any ROS code loads. Each test run has its own domain, apart from the user's robots and from other runs.
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 70)
os.environ.pop("LANEKEEP_NETWORK", None)
os.environ["LANEKEEP_CALIBRATION"] = "no-calibration.yaml"  # in each test's own folder, in place of the developer's
keep_private()
os.environ["OMP_NUM_THREADS"] = "1"  # another test runs beside this one, often in real time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on its deafness to Ctrl-C

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("LANEKEEP_TEST_DATA"):
        pytest.skip("LANEKEEP_TEST_DATA does not name the folder of real maps and recordings")
    return Path(os.environ["LANEKEEP_TEST_DATA"])


@pytest.fixture(scope="session")
def town07(data):
    return str(data / "maps" / "Town07.xodr")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def observer():
    pytest.importorskip("rclpy")
    from running import Observer

    with Observer() as node:
        yield node


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """A ROS workspace in which colcon has built a copy of lanekeep."""
    pytest.importorskip("colcon_ros")
    folder = tmp_path_factory.mktemp("workspace")
    copy_of_the_source(folder / "src" / "lanekeep")
    run(sys.executable, "-m", "colcon", "build", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def ros2(request):
    """The start of a `ros2` command line, in that workspace."""
    pytest.importorskip("launch_ros")
    if not shutil.which("ros2"):
        pytest.skip("the ros2 command is not installed")
    workspace = request.getfixturevalue("workspace")
    return "bash", "-c", f'. {workspace}/install/local_setup.bash && exec ros2 "$@"', "ros2"
