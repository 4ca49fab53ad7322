"""The laptop's half of `lanekeep deploy`. config/deploy/install.sh is the car's."""

import io
import re
import shlex
import subprocess
import tarfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanekeep.errors import LanekeepError
from lanekeep.files import shipped, staged

PACKAGES = ("lanekeep", "lanekeep_nodes", "lanekeep_cli")
SHARED = ("package.xml", "setup.py", "setup.cfg", "pyproject.toml", "config", "launch", "requirements", "resource")
SSH_FAILED = 255


def bundle(model: Path, profile: Path | None) -> bytes:
    """This installation as a source tree, whose shipped PiCar model is `model`."""

    def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.mtime = 10**9  # a Pi has no clock of its own, and tar complains of files from the future
        return None if "__pycache__" in entry.name else entry

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", dereference=True) as tar:
        files = {f"src/{name}": Path(__file__).parents[2] / name for name in PACKAGES}
        files |= {f"src/{name}": shipped(name) for name in SHARED} | {"src/models/picar.onnx": model}
        for name, path in (files | ({"sent.yaml": profile} if profile else {})).items():
            tar.add(path, name, filter=wanted)
    return packed.getvalue()


class Car:
    def __init__(self, target: str, ssh_options: Sequence[str] = ()) -> None:
        if not re.fullmatch(r"([\w.][\w.-]*@)?\w[\w.:%-]*", target):
            raise LanekeepError(f"{target!r} is not USER@HOST")
        options = [*ssh_options, "ConnectTimeout=15", "ServerAliveInterval=10"]
        self._target, self._ssh = target, ["ssh", *(f"-o{option}" for option in options), "--", target]

    def _command(self, script: str, *arguments: str) -> list[str]:
        return [*self._ssh, shlex.join(["sh", "-c", script, "sh", *arguments])]

    def _check(self, status: int, otherwise: str) -> None:
        if status:
            raise LanekeepError(f"ssh to {self._target} failed" if status == SSH_FAILED else otherwise)

    def install(self, packed: bytes, service: bool, ros_setup: str) -> None:
        script = (
            'mkdir -p lanekeep/releases && to=$(mktemp -d "$PWD/lanekeep/releases/$1-XXX") && shift && '
            '{ tar -xzf - --no-same-owner -C "$to" || { rm -rf "$to"; exit 1; }; } && '
            'exec bash "$to/src/config/deploy/install.sh" "$@"'
        )
        words = time.strftime("%Y-%m-%d_%H-%M-%S"), "install", "service" * service, ros_setup
        done = subprocess.run(self._command(script, *words), input=packed, check=False)
        self._check(done.returncode, "the deploy failed, as shown above; the car keeps the version that it had")

    def roll_back(self) -> None:
        script = "test -e lanekeep/previous && exec bash lanekeep/current/src/config/deploy/install.sh roll-back"
        done = subprocess.run(self._command(script), stdin=subprocess.DEVNULL, check=False)
        self._check(done.returncode, "the car has no previous version that starts")

    def fetch_bags(self, folder: Path) -> Iterator[tuple[str, str]]:
        """Each bag in the car's ~/bags, and what became of it. The car keeps its own."""
        script = (
            'cd bags 2>/dev/null || exit 0; for bag in *; do test -f "$bag/metadata.yaml" || continue; '
            'busy=$(find "./$bag" -newermt "3 seconds ago" | head -n 1); printf "%s\\0%s\\0" "$bag" "$busy"; done'
        )
        listed = subprocess.run(self._command(script), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
        self._check(listed.returncode, "the car's bags cannot be listed")
        words = listed.stdout.decode().split("\0")
        for name, busy in zip(words[::2], words[1::2], strict=False):
            if name != Path(name).name or name == "..":
                raise LanekeepError(f"the car names a bag {name!r}, which is no folder's name")
            if busy or (folder / name).exists():
                yield name, "is still being recorded" if busy else "is here already"
                continue
            with staged(folder / name) as scratch:
                scratch.mkdir()
                command = self._command('cd "bags/$1" && tar -cf - .', name)
                with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as sender:
                    try:
                        with tarfile.open(fileobj=sender.stdout, mode="r|") as tar:
                            tar.extractall(scratch, filter="data")
                    except tarfile.TarError as error:
                        raise LanekeepError(f"bag {name} did not arrive whole: {error}") from None
                self._check(sender.returncode, f"bag {name} did not arrive whole")
            yield name, "was fetched"
