"""No command loses a file through its outputs, or leaves a broken one."""

import errno
import json
import resource
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from logs import converted, write_log
from roads import one_road
from running import failure, lanekeep, refusal

from lanekeep.files import shipped, staged

SHORT = "evaluate", "expert", "--map", "own.xodr", "--km", 0.02


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def footage(name, codec, rate_hz):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*codec), rate_hz, (64, 48))
    writer.write(np.zeros((48, 64, 3), np.uint8))
    writer.release()


@pytest.fixture
def belongings():
    frames = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    converted(write_log("log", frames, np.linspace(-0.5, 0.5, 30))).path.rename("data")
    Path("own.xodr").write_text(one_road())
    Path("own.onnx").write_bytes(shipped("models/picar.onnx").read_bytes())
    Path("car.json").write_text('{"format": 1, "car": {"wheelbase_m": 2.5}}')
    Path("notes.html").write_text("<!doctype html><p>My notes")
    Path("trial.csv").write_text("image,steer\n")
    Path("trial.yaml").write_text("question: Which?\n")
    Path("link.json").symlink_to("data/dataset.json")
    Path("tub").mkdir()
    Path("tub/manifest.json").write_text("[]\n{}\n")
    Path("tub/catalog_0.catalog").touch()
    cv2.imwrite("photo.png", frames[0])
    footage("camera.mp4", "mp4v", 30)


@pytest.mark.parametrize(
    "command",
    [
        "inspect data --json data/dataset.json",
        "inspect data --json log/../data/labels.npy",
        "inspect data --json link.json",
        "inspect data --html log/0.bmp",
        "inspect data --html notes.html",
        "inspect data --json tub/catalog_0.catalog",
        "inspect own.onnx --json own.onnx",
        "evaluate expert --km 0.01 --json car.json",
        "evaluate expert --km 0.01 --map own.xodr --html own.xodr",
        "evaluate expert --km 0.01 --json same.txt --html log/../same.txt",
        "evaluate expert --km 0.01 --video camera.mp4",
        "video data -o camera.mp4",
        "drive carla --write-objects tub/manifest.json",
        "drive sim --seconds 0.1 --fast --record bag --json bag/metadata.yaml",
        "train data --preview photo.png",
        "train data --epochs 1 --overwrite -o trial.csv",
        "train data --epochs 1 -o new.onnx --html new.onnx",
        "adopt own.onnx --overwrite -o own.onnx",
        "calibrate --sheet car.json",
    ],
)
def test_an_output_never_replaces_a_file_of_the_users(belongings, command):
    before = contents()
    line = refusal(*command.split())
    assert Path(command.split()[-1]).name in line
    assert "--" in line
    assert contents() == before


def test_a_sweep_leaves_a_table_of_the_same_name_alone(belongings):
    assert "trial.csv" in refusal("sweep", "trial.yaml", "-o", ".")


@pytest.mark.parametrize(
    "command",
    [
        "inspect data --json data/about.json --html data/about.html",
        "inspect own.onnx --json about.json",
        "evaluate own.onnx --dataset data --json about.json --html about.html",
        "evaluate expert --map own.xodr --km 0.01 --json about.json --video about.mp4",
        "video data -o about.avi",
        "video data -o about.webm",
        "train data --preview about.jpg",
        "calibrate --sheet about.svg",
    ],
)
def test_a_command_replaces_what_it_wrote_before(belongings, command):
    lanekeep(*command.split())
    written = {path: path.stat().st_ino for path in Path().rglob("about.*")}
    lanekeep(*command.split())
    assert written
    assert all(path.stat().st_ino != inode for path, inode in written.items())


def test_a_report_that_nobody_named_does_not_replace_another_output(belongings):
    assert "No report was written" in lanekeep(*SHORT, "--json", "expert-on-own.html")
    assert json.loads(Path("expert-on-own.html").read_text())["completed"]


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("video data -o full.mp4", 10_000),
        ("video data -o full.avi", 10_000),
        ("video data -o full.webm", 10_000),
        ("inspect data --html full.html", 1000),
        ("inspect own.onnx --json full.json", 100),
        ("convert log -o full", 10_000),
    ],
)
def test_a_full_disk_names_the_output_and_leaves_none(belongings, command, limit):
    before = contents()
    said = failure(*command.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert said.splitlines()[-1] == f"error: {command.split()[-1]}: File too large"
    assert contents() == before


@pytest.mark.parametrize("write", ["numpy.save(scratch, numpy.zeros(9999))", "torch.save(torch.zeros(9999), scratch)"])
def test_a_librarys_own_word_for_a_full_disk_becomes_the_systems(write):
    library = pytest.importorskip(write.partition(".")[0]).__name__
    program = (
        f"import pathlib, resource, {library}\nfrom lanekeep.files import staged\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
        f"with staged(pathlib.Path('full.npy')) as scratch: {write}"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert said.splitlines()[-1] == f"OSError: [Errno {errno.EFBIG}] File too large: 'full.npy'"


def test_the_next_run_clears_the_scratch_files_of_a_killed_run_and_of_no_other():
    program = (
        "import pathlib, sys\nfrom lanekeep.files import staged\n"
        "with staged(pathlib.Path(sys.argv[1])) as scratch: scratch.write_text(sys.argv[1]); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", program, "killed"], **pipes) as killed,
        subprocess.Popen([sys.executable, "-c", program, "alive"], **pipes) as alive,
    ):
        assert killed.stdout.readline() == alive.stdout.readline() == b"\n"
        killed.kill()
        killed.wait()
        with staged(Path("next")) as scratch:
            scratch.write_text("next")
        assert b"killed" not in contents().values()
        alive.communicate(b"\n")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"alive": "alive", "next": "next"}
