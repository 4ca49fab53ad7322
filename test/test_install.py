"""The product outside its checkout: from a wheel, from git, and built by colcon."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from bags import decoded
from installing import copy_of_the_source, run
from running import hosts, lanekeep, started

from lanekeep.data import topics
from lanekeep.driving.records import Verdict

pytest.importorskip("rclpy")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_drives_with_its_own_model_and_configuration(route, tmp_path):
    source = copy_of_the_source(tmp_path / "source")
    if route == "wheel":
        pytest.importorskip("build")
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)  # by way of the sdist
        what = next(Path("dist").glob("*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m."],
        ):
            run("git", "-C", source, *step)
        what = f"git+{source.as_uri()}"
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(*pip, "--prefix", "prefix", what)
    shutil.rmtree(source)

    packages = next(tmp_path.glob("prefix/**/lanekeep_cli")).parent
    environment = os.environ | {"PYTHONPATH": f"{packages}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    where = run(sys.executable, "-c", "from lanekeep.files import shipped; print(shipped('models'))", env=environment)
    assert where.startswith(str(tmp_path / "prefix"))
    command = next(tmp_path.glob("prefix/**/bin/lanekeep"))
    run(command, "drive", "sim", "--fast", "--seconds", 5, "--json", "score.json", env=environment)
    assert json.loads(Path("score.json").read_text())["in_lane"] == 1


def test_a_model_runs_without_onnx_runtimes_telemetry_which_would_leave_an_id_in_the_home_folder(tmp_path):
    Path("home").mkdir()
    bare = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    script = "from lanekeep import Pilot; Pilot.load('road').latency_s()"
    run(
        sys.executable,
        "-c",
        script,
        env=bare | {"XDG_CACHE_HOME": str(tmp_path / "home"), "HOME": str(tmp_path / "home")},
    )
    assert not list(Path("home").iterdir())


def test_a_colcon_build_drives_with_its_own_model_and_has_the_launch_files(workspace):
    prefix = workspace / "install" / "lanekeep"
    assert len(list(prefix.glob("share/lanekeep/launch/*.launch.py"))) == 3
    assert os.access(prefix / "lib" / "lanekeep" / "lanekeep_host", os.X_OK)
    sourced = "bash", "-c", f'. {workspace}/install/local_setup.bash && exec "$@"', "bash"
    script = "from lanekeep.files import shipped; print(shipped('models'))"
    assert run(*sourced, sys.executable, "-c", script).startswith(str(prefix))
    assert run(*sourced, "which", "lanekeep").startswith(str(prefix))
    run(*sourced, "lanekeep", "drive", "sim", "--fast", "--seconds", 5, "--json", "score.json")
    assert json.loads(Path("score.json").read_text())["in_lane"] == 1


def test_a_file_in_the_current_folder_shadows_no_import():
    for name in ("em", "numpy", "typer", "yaml"):
        Path(f"{name}.py").write_text("raise SystemExit('a file of the user has run')")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    assert "keeps its lane" in lanekeep("drive", "sim", "--fast", "--seconds", 2, env=environment)


def test_ros2_launch_drives_records_and_ends_by_itself(ros2):
    run(*ros2, "launch", "lanekeep", "sim.launch.py", "fast:=true", "seconds:=10", "record:=bag", "score:=score.json")
    score = json.loads(Path("score.json").read_text())
    assert (score["completed"], score["in_lane"]) == (True, 1)
    assert len(decoded(Path("bag"))[topics.IMAGE.name]) == 200


def test_ros2_sees_the_launched_nodes_and_a_killed_one_fails_the_launch(ros2, observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started("launch", "lanekeep", "sim.launch.py", command=ros2) as launch:
        observer.until(lambda: applied and applied[-1][1].speed_mps > 0)
        direct = "--no-daemon", "--spin-time", 3
        assert "/lanekeep/guard/command" in run(*ros2, "topic", "list", *direct)
        assert "1.5" in run(*ros2, "param", "get", *direct, "/lanekeep/arbiter", "stabilization_s")
        os.kill(hosts(launch)["pilot"], 9)
        observer.until(lambda: launch.poll() is not None)
        observer.for_seconds(0.3)
    assert launch.returncode != 0
    assert applied[-1][1].speed_mps == 0


def test_ros2_launch_refuses_a_missing_model(ros2):
    with started("launch", "lanekeep", "sim.launch.py", "model:=absent.onnx", command=ros2) as launch:
        output, _ = launch.communicate(timeout=120)
    assert launch.returncode != 0
    assert "absent.onnx does not exist" in output
