"""Each command's time and peak memory, on a short drive and on a long one: `commands.py [FRAMES...]`."""

import shutil
import subprocess
import sys
from pathlib import Path

import rig

COMMANDS = (
    "drive sim --fast --mode dagger --seconds {seconds} --record bag",
    "convert bag -o data --stabilization 0",
    "inspect data",
    "inspect bag",
    "exclude data 10-20",
    "evaluate road --dataset data",
    "evaluate road --dataset data --replay",
    "adopt foreign.onnx -o adopted.onnx --overwrite --dataset data",
    "train data -o model.onnx --overwrite --epochs 1",
    "video bag -o drive.mp4",
    "inspect road",
    "doctor sim",
)
# Somebody else's model: the shipped network, without its metadata. It is made in another process, since a
# child's peak memory starts from its parent's.
FOREIGN = """
import torch
from lanekeep.training import export, network, recipe
class Foreign(torch.nn.Sequential):
    def forward(self, image):
        return super().forward((image * 255 - network.PIXEL_MEAN) * network.PIXEL_SCALE)[:, :1]
foreign = Foreign(*network.pilotnet(recipe.load_recipe("road")))
export.load_weights(foreign, "road")
torch.onnx.export(foreign.eval(), (torch.zeros(1, 3, 64, 160),), "foreign.onnx", dynamo=False)
"""


def timings(frames):
    for folder in ("bag", "data"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("adopted.onnx").unlink(missing_ok=True)
    for command in COMMANDS:
        _, seconds, peak_mib = rig.lanekeep(*command.format(seconds=frames / 20).split())
        print(f"{frames:,} frames, {command}: {seconds:.1f} s", file=sys.stderr, flush=True)
        yield f"{seconds:.1f} s, {peak_mib:.0f} MiB"


rig.enter_scratch()
subprocess.run([sys.executable, "-W", "ignore", "-c", FOREIGN], check=True)
sizes = [int(word) for word in sys.argv[1:]] or [600, 60_000]
for row in zip(COMMANDS, *[list(timings(frames)) for frames in sizes], strict=True):
    print("| `" + row[0].replace("{seconds}", "N") + "` | " + " | ".join(row[1:]) + " |")
