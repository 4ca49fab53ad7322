"""lanekeep beside its peers, in one run: `python benchmarks/run.py [PART...]`. docs/performance.md has the method."""

import io
import json
import os
import sys
import time
import timeit
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import latency
import numpy as np
import rig
from peers.environments import HERE, MetaDrive, python_of
from running import started

from lanekeep import Dataset, Pilot
from lanekeep.data import topics
from lanekeep.data.dataset import write_dataset
from lanekeep.data.labelling import labels_of
from lanekeep.driving.profile import Profile
from lanekeep.evaluation.closed_loop import Drive
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source

FRAMES = 6200


def write_frames(path, copies):
    """A DAgger drive by the expert, so that the default augmentation has all its work to do."""
    drive = Drive(world_source("country")(0), Scenario(seconds=FRAMES / 20), Profile(), None, "dagger")
    samples = [(frame(), labels_of(moment)) for moment, frame in drive][:FRAMES]
    with write_dataset(Path(path)) as writer:
        writer.use_rig(drive.rig, path)
        for frame, labels in samples * copies:
            writer.add(frame, **labels)
        writer.end_source(path)
    return Dataset.open(path)


@cache
def frames():
    data = write_frames("data", 1)
    np.save("frames.npy", data.frames)
    np.save("steering.npy", -data.info.rig.car.lock_fractions(data.curvature))
    donkeycar("tub")
    return data


def donkeycar(job):
    offline = os.environ | {"NO_ALBUMENTATIONS_UPDATE": "1"}
    lines, _, peak_mib = rig.timed(python_of("donkeycar"), HERE / "donkey_side.py", job, env=offline)
    return json.loads(lines[-1][0]), peak_mib


def pilot():
    model, frame = Pilot.load("road"), frames().frame(0).copy()
    theirs, ours = donkeycar("pilot")[0], np.median(timeit.repeat(lambda: model.step(frame), number=1, repeat=3000))
    yield "`Pilot.step`", f"{ours * 1000:.3f} ms", f"{theirs * 1000:.3f} ms", theirs / ours


def reading():
    data, started_s = frames(), time.perf_counter()
    for number in np.random.default_rng(0).permutation(len(data)).tolist():
        data.frame(number).copy()
    ours, theirs = len(data) / (time.perf_counter() - started_s), donkeycar("read")[0]
    yield "Reading frames", f"{ours:,.0f} /s", f"{theirs:,.0f} /s", ours / theirs


def training():
    from lanekeep.training.recipe import Recipe
    from lanekeep.training.samples import Samples

    held_in = len(Samples([frames()], Recipe()).split(0)[0])
    lines, _, ours_mib = rig.lanekeep("train", "data", "-o", "timed.onnx", "--recipe", "default", "--epochs", 6)
    ours = held_in / np.median(np.diff([at_s for line, at_s in lines if line.startswith("epoch")]))
    theirs, theirs_mib = donkeycar("train")
    yield "Training at batch 64", f"{ours:,.0f} samples/s", f"{theirs:,.0f} samples/s", ours / theirs
    yield "... its peak memory", f"{ours_mib:,.0f} MiB", f"{theirs_mib:,.0f} MiB", theirs_mib / ours_mib


def long_training():
    write_frames("large", 10)
    _, seconds, peak_mib = rig.lanekeep("train", "large", "-o", "large.onnx")
    yield "62,000 frames for 30 epochs", f"{seconds:.0f} s, {peak_mib:,.0f} MiB", "", 0


def closed_loop():
    with MetaDrive(Pilot.load("road").camera.model_dump()) as world:
        world.call("load", "SCS", 0, 2, 0)
        theirs = world.call("steps_per_s", 300)
    score = rig.scored("evaluate", "road", "--map", "town", "--km", 12)
    ours = score["seconds"] * 20 / score["wall_s"]
    yield "Closed-loop `evaluate`", f"{ours:,.0f} steps/s", f"{theirs:.0f} steps/s", ours / theirs


def first_command_s():
    with latency.observing() as observer, redirect_stdout(io.StringIO()):
        commands, started_s = observer.listen(topics.APPLIED), time.perf_counter()
        with started("drive", "sim") as drive:
            observer.until(lambda: commands)
            seconds = time.perf_counter() - started_s
            drive.terminate()
            drive.communicate()
    return seconds


def starting():
    yield "`lanekeep --help`", f"{np.median([rig.lanekeep('--help')[1] for _ in range(7)]):.2f} s", "", 0
    yield "`drive sim` to its first command", f"{np.median([first_command_s() for _ in range(5)]):.2f} s", "", 0


PARTS = {part.__name__: part for part in (pilot, reading, training, closed_loop, starting, long_training)}
PARTS["latency"] = latency.rows

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"{', '.join(unknown)}: the parts are {', '.join(PARTS)}")
    rig.enter_scratch()
    print("| Work | lanekeep | Peer | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        rig.show(PARTS[name]())
