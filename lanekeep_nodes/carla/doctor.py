"""What stands between this machine and a drive in CARLA."""

import json
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from lanekeep.errors import Finding
from lanekeep_nodes.carla import bridge
from lanekeep_nodes.looking import looking, wait_for

BRIDGE_IMPORTS = {
    "pkg_resources": "pip install 'setuptools<81'",
    "transforms3d": "pip install transforms3d",
    **{
        module: f"apt install ros-$ROS_DISTRO-{module.replace('_', '-')}"
        for module in ("derived_object_msgs", "shape_msgs", "tf2_ros", "visualization_msgs")
    },
}
_ASK_SERVER = """
import json, sys, carla
client = carla.Client(sys.argv[1], int(sys.argv[2]))
client.set_timeout(5.0)
print(json.dumps([client.get_server_version(), client.get_available_maps()]))
"""


def bridge_runs() -> bool:
    with looking() as node:
        return wait_for(node, lambda: bridge.is_running(node))


def bridge_is_installed() -> bool:
    return find_spec("carla_ros_bridge") is not None


def missing_messages() -> Iterator[Finding]:
    if find_spec("carla_msgs") is None:
        yield Finding("carla_msgs is not installed", "source the workspace that has the bridge, or build carla_msgs")


def examine(ego: bridge.Ego, host: str, port: int, town: str) -> Iterator[Finding]:
    yield from missing_messages()
    with looking() as node:
        wait_for(node, lambda: next(bridge.faults(node, ego), None) is None)
        yield from bridge.faults(node, ego)
        running = bridge.is_running(node)
    if bridge_is_installed():
        yield from _installation()
        if not running and find_spec("carla"):
            yield from _server(host, port, town)


def _python(*arguments: str) -> "subprocess.CompletedProcess[str]":
    """These libraries can crash the process that loads them."""
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True, check=False)


def _bridge_version() -> str:
    spec = find_spec("carla_ros_bridge")
    files = [Path(folder) / "CARLA_VERSION" for folder in (spec and spec.submodule_search_locations) or ()]
    return next((file.read_text().strip() for file in files if file.is_file()), "")


def _installation() -> Iterator[Finding]:
    wanted, found = _bridge_version(), next((each.version for each in metadata.distributions(name="carla")), "none")
    if wanted and found != wanted:
        yield Finding(
            f"version mismatch: the bridge exits unless the carla package is {wanted}, and it is {found}",
            f"pip install carla=={wanted}",
        )
    for module, fix in BRIDGE_IMPORTS.items():
        if find_spec(module) is None:
            yield Finding(f"the bridge needs {module}, which is not installed", fix)
    loaded = _python("from cv_bridge.boost.cv_bridge_boost import getCvType")
    if "_ARRAY_API" in loaded.stderr or "compiled using NumPy 1" in loaded.stderr:
        yield Finding(
            f"cv_bridge, which the bridge imports, was built for NumPy 1 and breaks under {metadata.version('numpy')}",
            "pip install 'numpy<2'",
        )
    elif loaded.returncode:
        yield Finding("the bridge needs cv_bridge, which does not load", "apt install ros-$ROS_DISTRO-cv-bridge")


def _server(host: str, port: int, town: str) -> Iterator[Finding]:
    asked = _python(_ASK_SERVER, host, str(port))
    if asked.returncode:
        yield Finding(f"no CARLA server answers at {host}:{port}", "start CarlaUE4.sh, or give --host and --port")
        return
    version, maps = json.loads(asked.stdout.splitlines()[-1])
    # A server that was built from source gives a commit for its version.
    if (wanted := _bridge_version()) and version.startswith("0.") and not version.startswith(wanted):
        yield Finding(
            f"version mismatch: the server is {version}, and the bridge is for {wanted}",
            "use the bridge that docs/carla.md gives for that server",
        )
    if not town.lower().endswith(".xodr") and town not in [name.rpartition("/")[2] for name in maps]:
        yield Finding(f"the server has no {town}", "import the AdditionalMaps download, which has Town06 and Town07")
