"""The time from each fault to zero duty on the emulated chip: `car_stop.py [REPEATS]`."""

import contextlib
import io
import random
import sys
import threading
import time

import rig
from car_faults import FINAL, PASSING, driving, until
from emulated_car import BOARDS, EmulatedCar

repeats = int(sys.argv[1]) if sys.argv[1:] else 6
rig.enter_scratch()
times_ms = {name: [] for name in PASSING | FINAL}


def measure(run, name, cause):
    while True:
        run.arm(by_key=True)
        time.sleep(random.uniform(0.3, 0.4))  # so that the fault falls anywhere between two frames
        if run.car.driven:
            break
    causing, started_s = threading.Thread(target=cause, args=[run]), time.monotonic()
    causing.start()
    until(lambda: not run.car.driven, lambda: time.sleep(0.001))
    times_ms[name].append((time.monotonic() - started_s) * 1000)
    causing.join()


with contextlib.redirect_stdout(io.StringIO()):
    for repeat in range(repeats):
        for number, (last, (last_cause, _)) in enumerate(FINAL.items()):
            with EmulatedCar(BOARDS[repeat % 3], f"car-{repeat}-{number}") as car, driving(car) as run:
                for name, (cause, mend, _) in PASSING.items() if number == 0 else ():
                    measure(run, name, cause)
                    mend(run)
                measure(run, last, last_cause)
for name, times in times_ms.items():
    print(f"{name:32} worst of {len(times)}: {max(times):4.0f} ms")
