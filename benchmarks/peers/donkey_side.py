"""Times Donkeycar, in its own environment: `donkey_side.py JOB`, in a folder with frames.npy and steering.npy.

The last line that it prints is the result, as JSON.
"""

import json
import sys
import time
import timeit
from pathlib import Path

import donkeycar
import numpy as np


def configuration():
    config = donkeycar.config.Config()
    config.from_pyfile(str(Path(donkeycar.__file__).parent / "templates" / "cfg_complete.py"))
    config.BATCH_SIZE, config.MAX_EPOCHS, config.MODELS_PATH = 64, 4, "."
    config.SHOW_PLOT = config.PRINT_MODEL_SUMMARY = config.CREATE_TF_LITE = False
    config.VERBOSE_TRAIN = 0
    return config


def tub():
    from donkeycar.parts.tub_v2 import Tub

    written = Tub("tub", ["cam/image_array", "user/angle", "user/throttle"], ["image_array", "float", "float"])
    for rgb, steering in zip(np.load("frames.npy"), np.load("steering.npy").tolist(), strict=True):
        written.write_record({"cam/image_array": rgb, "user/angle": steering, "user/throttle": 0.5})
    written.close()


def read():
    from donkeycar.pipeline.types import TubDataset

    records = TubDataset(configuration(), ["tub"]).get_records()
    started_s = time.perf_counter()
    for number in np.random.default_rng(0).permutation(len(records)):
        records[number].image()
    return len(records) / (time.perf_counter() - started_s)


def pilot():
    from donkeycar.parts.interpreter import TfLite, keras_to_tflite
    from donkeycar.parts.keras import KerasLinear

    keras_to_tflite(KerasLinear().interpreter.model, "linear.tflite")
    linear, frame = KerasLinear(interpreter=TfLite()), np.load("frames.npy")[0].copy()
    linear.load("linear.tflite")
    return float(np.median(timeit.repeat(lambda: linear.run(frame), number=1, repeat=3000)))


def train():
    """Samples a second in its best epoch, without the validation at that epoch's end."""
    from donkeycar.pipeline.training import train
    from tensorflow import keras

    started_s, rates, fit, config = [], [], keras.Model.fit, configuration()

    class Timer(keras.callbacks.Callback):
        def on_epoch_begin(self, *_):
            started_s.append(time.perf_counter())

        def on_test_begin(self, *_):
            rates.append(self.params["steps"] * config.BATCH_SIZE / (time.perf_counter() - started_s[-1]))

    keras.Model.fit = lambda model, *given, callbacks, **named: fit(
        model, *given, callbacks=[*callbacks, Timer()], **named
    )
    train(config, "tub", "linear.h5", "linear")
    return max(rates)


print(json.dumps({"tub": tub, "read": read, "pilot": pilot, "train": train}[sys.argv[1]]()))
