"""`lanekeep deploy` against a real sshd on loopback. Only systemd's user manager is played by a script."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from bags import frame_messages, write_bag
from car_faults import until
from running import failure, lanekeep, refusal, started

from lanekeep.driving.profile import Profile
from lanekeep.files import shipped

SYSTEMCTL = """#!/bin/sh
echo "$*" >> "$HOME/systemctl.log"
case "$*" in *is-active*) test ! -e "$HOME/service-crashes" ;; esac
"""


def need(program):
    if not (found := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{program} is not installed")
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def car(tmp_path):
    """The car's home folder, and the start of a command that deploys to it."""
    pytest.importorskip("rclpy")
    sshd, home = need("sshd"), tmp_path / "pi"
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    (home / "bin").mkdir(parents=True)
    for name in ("systemctl", "loginctl"):
        (home / "bin" / name).write_text(SYSTEMCTL)
        (home / "bin" / name).chmod(0o755)
    # This environment's packages play ROS's, so pip finds nothing left to download.
    packages = f"{sysconfig.get_path('purelib')}:{os.environ.get('PYTHONPATH', '')}"
    (home / "ros.bash").write_text(
        f"export PYTHONPATH={packages} LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}\n"
    )
    for key in ("host", "user"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    path = f"{home}/bin:{Path(sys.executable).resolve().parent}:/usr/bin:/bin"
    settings = f"HOME={home} PATH={path} LANEKEEP_SETTLE_S=0 PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0"
    settings += " ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "StrictModes no\nPasswordAuthentication no\nPidFile none\n"
        f'ForceCommand cd {home} && env {settings} sh -c "$SSH_ORIGINAL_COMMAND"\n'
    )
    Path("known").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    options = f"Port={port}", f"IdentityFile={tmp_path}/user", f"UserKnownHostsFile={tmp_path}/known", "BatchMode=yes"
    with started("-D", "-e", "-f", tmp_path / "sshd_config", command=[sshd]):
        until(lambda: listens(port))
        yield home, ["deploy", f"{getpass.getuser()}@127.0.0.1", *(f"--ssh={option}" for option in options)]


def test_a_deploy_can_be_rolled_back_and_a_failed_one_leaves_the_old_version_whole(car):
    home, deploy = car
    install, current = [*deploy, "--ros-setup", home / "ros.bash"], home / "lanekeep" / "current"

    def state():
        examined = subprocess.run([current / "lanekeep", "doctor", "picar", "--no-hardware"], capture_output=True)
        assert examined.returncode == 0, examined.stdout + examined.stderr
        return current.resolve(), sorted((home / "lanekeep" / "releases").iterdir())

    Path("mine.yaml").write_text("picar: {min_duty: 0.33}")
    lanekeep(*install, "--vehicle", "mine.yaml", "--service")
    first = state()
    assert (home / ".config/systemd/user/lanekeep.service").exists()
    assert (current / "venv/share/lanekeep/models/picar.onnx").read_bytes() == shipped("models/picar.onnx").read_bytes()

    assert "for a car of another size" in failure(*install, "--model", "road")
    assert state() == first
    (home / "service-crashes").touch()
    assert "does not stay up" in failure(*install)
    assert state() == first
    (home / "service-crashes").unlink()

    Path("quick.yaml").write_text("car: {cruise_mps: 0.35}")
    lanekeep(*install, "--vehicle", "quick.yaml")
    assert current.resolve() != first[0]
    kept = Profile.load(current / "picar.yaml", "calibration")
    assert (kept.picar.min_duty, kept.car.cruise_mps) == (0.33, 0.35)
    lanekeep(*deploy, "--roll-back")
    assert state()[0] == first[0]


def test_bags_come_back_whole_and_are_never_overwritten(car):
    home, deploy = car
    bag = home / "bags" / "lap 'one'; $(x)"
    write_bag(bag, frame_messages(1))
    for path in (bag, *bag.iterdir()):
        os.utime(path, (time.time() - 60,) * 2)
    write_bag(home / "bags" / "live", frame_messages(1), close=False)
    os.utime(home / "bags" / "live", (time.time() + 60,) * 2)
    assert "live is still being recorded" in lanekeep(*deploy, "--bags", "here")
    assert {f.name: f.read_bytes() for f in Path("here", bag.name).iterdir()} == {
        f.name: f.read_bytes() for f in bag.iterdir()
    }
    assert "is here already" in lanekeep(*deploy, "--bags", "here")
    assert "no previous version" in refusal(*deploy, "--roll-back")


def test_a_target_is_never_taken_for_an_option():
    assert "is not USER@HOST" in refusal("deploy", "--", "-oProxyCommand=true")


def test_systemd_accepts_the_unit(tmp_path):
    command = tmp_path / "lanekeep" / "current" / "lanekeep"
    command.parent.mkdir(parents=True)
    command.touch(0o755)
    checked = subprocess.run(
        [need("systemd-analyze"), "--user", "verify", shutil.copy(shipped("config/deploy/lanekeep.service"), tmp_path)],
        env=os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (checked.returncode, "lanekeep" in checked.stderr) == (0, False), checked.stderr
