"""Converts CSV logs of 62,000 and 620,000 frames, and starts to train on the larger: `large_dataset.py [FRAMES...]`.

The larger dataset takes 36 GB under TMPDIR.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import rig
from logs import simulated_drive
from running import COMMAND

TRAINING_S = 60


def write_log(count):
    """Each row has a 320x240 JPEG file of its own name, which is a link to one of a drive's frames."""
    frames, left = simulated_drive()
    Path("log/images").mkdir(parents=True)
    with Path("log/data.csv").open("w") as log:
        print("image_name,steer", file=log)
        for n in range(count):
            if n < len(frames):
                cv2.imwrite(f"log/images/{n}.jpg", cv2.resize(frames[n, ..., ::-1], (320, 240)))
            else:
                os.link(f"log/images/{n % len(frames)}.jpg", f"log/images/{n}.jpg")
            print(f"{n}.jpg,{-left[n % len(frames)]:.4f}", file=log)


def measured(*arguments, limit_s=float("inf")):
    """Seconds, and the peak of the resident memory in MiB, mapped files included."""
    started_s, peak_kib = time.monotonic(), 0
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and time.monotonic() - started_s < limit_s:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = int(status.partition("VmHWM:")[2].partition("kB")[0] or peak_kib)
            time.sleep(0.05)
        assert process.poll() in (None, 0)
        process.terminate()
    return time.monotonic() - started_s, peak_kib / 1024


rig.enter_scratch()
for count in [int(word) for word in sys.argv[1:]] or [62_000, 620_000]:
    shutil.rmtree("data", ignore_errors=True)
    write_log(count)
    seconds, mib = measured("convert", "log", "-o", "data")
    print(f"convert {count:7,} frames: {seconds:5.0f} s, {count / seconds:5.0f} frames/s, {mib:4.0f} MiB", flush=True)
    shutil.rmtree("log")
_, mib = measured("train", "data", "-o", "model.onnx", limit_s=TRAINING_S)
print(f"the first {TRAINING_S} s of training on {Path('data/frames.rgb').stat().st_size / 1e9:.1f} GB: {mib:.0f} MiB")
