"""The memory of the car's whole graph while it drives and records: `car_memory.py [MINUTES]`."""

import sys
import time
from pathlib import Path

import rig
from car_faults import driving
from emulated_car import EmulatedCar
from running import descendants


def own_mib(pids):
    """Each page that the graph maps, once: what it would take on a machine that ran nothing else."""
    private, shared = 0, {}
    for pid in pids:
        private += 1024 * rig.memory_mib(pid, "Pss_Anon")  # forks share some of these, with each other only
        for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
            words = line.split()
            if not words[0].endswith(":"):
                place = words[2], words[4], *words[5:]
            elif words[0] == "Rss:":
                resident = int(words[1])
            elif words[0] == "Anonymous:":
                shared[place] = max(shared.get(place, 0), resident - int(words[1]))
    return (private + sum(shared.values())) / 1024


minutes = float(sys.argv[1]) if sys.argv[1:] else 30
rig.enter_scratch()
with EmulatedCar("hat-v4", "car") as car, driving(car, "--mode", "dagger", "--record", "bag") as run:
    for tenth in range(1, 11):
        end_s = time.monotonic() + minutes * 6
        while time.monotonic() < end_s:
            run.arm()
            time.sleep(0.5)
        pids = [run.process.pid, *descendants(run.process.pid)]
        each = " + ".join(f"{rig.memory_mib(pid, 'Pss'):.0f}" for pid in pids)
        print(f"{minutes * tenth / 10:4.1f} min: {own_mib(pids):.1f} MiB (PSS by process: {each})", flush=True)
    run.process.terminate()
    run.process.wait()
    run.shown = run.shown.splitlines()[-2]
    print(f"{car.score['km'] * 1000:.0f} m driven, {car.score['departures']} departures")
