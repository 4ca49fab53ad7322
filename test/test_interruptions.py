"""Ctrl-C, a full disk and oversized input, in the commands that work offline."""

import resource
import signal
import struct
import sys
import time
import zlib
from pathlib import Path

import pytest
from car_faults import until
from logs import save
from running import alive, refusal, started
from stripes import stripe, stripes


def leftovers():
    return [path for path in Path().rglob("*") if ".partial" in path.name]


def is_at_work(process):
    """Its own and its children's time on a core."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in (process.pid, *children)]
    return sum(int(each[11]) + int(each[12]) for each in fields) > 150


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    log = tmp_path_factory.mktemp("long")
    save(first := log / "video_0_090.png", stripe(50).repeat(4, 0).repeat(4, 1))
    for number in range(1, 10_000):
        (log / f"video_{number}_{80 + number % 20:03}.png").hardlink_to(first)
    return log


@pytest.mark.parametrize(
    "command",
    [
        "convert LOG -o out",
        "inspect LOG",
        "video LOG -o out.mp4",
        "evaluate road --km 100 --video out.mp4",
        "train data -o out.onnx --epochs 10000",
        "dagger -o out --frames 100000",
        "sweep window -o out --processes 1",
    ],
    ids=lambda command: command.split()[0],
)
def test_ctrl_c_ends_a_command_at_once_and_leaves_no_half_written_file(command, long_log):
    if command.split()[0] in ("train", "dagger", "sweep"):
        pytest.importorskip("torch")
    stripes(count=64)
    with started(*(long_log if word == "LOG" else word for word in command.split())) as process:
        until(lambda: process.poll() is not None or is_at_work(process), lambda: time.sleep(0.05))
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in output) == (130, False), output
    assert not leftovers()
    assert not [path for path in Path().glob("out*") if path.is_file() and path.suffix != ".checkpoint"]


def test_ctrl_c_is_heard_in_a_background_job_and_inside_a_library_that_rewords_it():
    script = """
import signal, lanekeep.data.convert, lanekeep_cli.__main__
def reworded(*_):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise SystemError from None
lanekeep.data.convert.convert = reworded
signal.signal(signal.SIGINT, signal.SIG_IGN)
lanekeep_cli.__main__.main()
"""
    with started("convert", "log", "-o", "out", command=(sys.executable, "-c", script)) as process:
        output, _ = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in output) == (130, False), output


def test_a_tests_command_ends_whole_though_a_child_has_left_its_group():
    """Such a child holds the output open, and the wait for its end would stall the whole run without a failure."""
    with started("-c", "setsid sh -c 'echo $$; exec sleep 1000' & wait", command=["sh"]) as process:
        child = int(process.stdout.readline())
    until(lambda: not alive(child))


def limited(kind, size):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


def test_a_full_disk_is_named_and_leaves_no_dataset(long_log):
    assert "File too large" in refusal("convert", long_log, "-o", "out", **limited(resource.RLIMIT_FSIZE, 2**22))
    assert not list(Path().iterdir())


def test_a_huge_picture_in_a_small_file_is_refused_without_being_decoded():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    side = 30_000  # 2.7 GB as colours
    pixels = chunk(b"IDAT", zlib.compress(bytes((side // 8 + 1) * side), 1))
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)) + pixels
    Path("frames").mkdir()
    for number in range(3):
        Path(f"frames/video_{number:03}_090.png").write_bytes(png + chunk(b"IEND", b""))
    assert "over 4096 pixels" in refusal("convert", "frames", "-o", "out", **limited(resource.RLIMIT_DATA, 2**30))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("car: &a0 [x, x]\n" + "".join(f"k{i}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40)), "aliases"),
        ("car: {track_m: [&a0 [x], " + ", ".join(f"&a{i + 1} [*a{i}, *a{i}]" for i in range(60)) + "]}", "aliases"),
        ("car: [&a0 {x: 1}, " + ", ".join(f"&a{i + 1} {{<<: [*a{i}, *a{i}]}}" for i in range(60)) + "]", "aliases"),
        ("car: " + "[" * 30_000, "not valid YAML"),
        ("#" * 100_000, "larger than the limit"),
    ],
    ids=["keys", "aliases", "merges", "nesting", "size"],
)
def test_a_yaml_file_that_would_grow_without_bounds_is_refused(text, cause):
    Path("car.yaml").write_text(text)
    assert cause in refusal("evaluate", "expert", "--vehicle", "car.yaml", **limited(resource.RLIMIT_DATA, 2**30))


def test_a_truncated_map_is_refused(town07):
    Path("half.xodr").write_bytes(Path(town07).read_bytes()[:500_000])
    assert "half.xodr is not well-formed XML" in refusal("evaluate", "expert", "--map", "half.xodr")
