"""Each peer in a virtual environment of its own, which is made at its first use."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDER = Path(os.environ.get("LANEKEEP_PEERS") or HERE.parents[1] / "build" / "peers")
PEERS = {
    "donkeycar": ("3.12", "donkeycar[pc]==5.4.0", "ai-edge-litert"),
    # Later releases download their assets when they start.
    "metadrive": ("3.10", "metadrive-simulator==0.3.0.1", "panda3d-simplepbr==0.10", "panda3d-gltf==0.13"),
}


def python_of(peer):
    (version, *packages), home = PEERS[peer], FOLDER / peer
    python = home / "bin" / "python"
    if not (home / "complete").exists():
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        base = next(pyenv.glob(f"versions/{version}.*/bin/python"), None) or shutil.which(f"python{version}")
        if not base:
            sys.exit(f"{peer} needs python{version}")
        subprocess.run([base, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (home / "complete").touch()
    return python


class MetaDrive:
    STEP_S = 0.1  # its own

    def __init__(self, camera):
        if not shutil.which("xvfb-run"):
            sys.exit("MetaDrive needs Xvfb and Mesa: apt install xvfb libgl1-mesa-dri libglx-mesa0 libgl1")
        command = ["xvfb-run", "-a", python_of("metadrive"), HERE / "metadrive_side.py"]
        self._log = FOLDER / "metadrive.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self._send((camera, self.STEP_S))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def call(self, name, *arguments):
        self._send((name, arguments))
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            sys.exit(f"MetaDrive has ended; see {self._log}")

    def _send(self, value):
        pickle.dump(value, self._process.stdin)
        self._process.stdin.flush()
