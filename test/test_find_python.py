"""The Makefile's choice of a Python, on machines that are made of links and small scripts."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installing import ROOT

VERSION = "{}.{}".format(*sys.version_info)
OWN = sys._base_executable


@pytest.fixture
def find(tmp_path):
    """Runs the script on a machine whose `python3` is of no use, and which has no installer."""
    shutil.copytree(ROOT / "scripts", "scripts")
    Path("bin").mkdir()
    Path("bin/dirname").symlink_to(shutil.which("dirname"))
    program("python3", "exit 1")
    environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    return lambda version: subprocess.run(
        ["scripts/find-python", version], capture_output=True, text=True, env=environment
    )


def program(name, text):
    Path("bin", name).write_text(f"#!/bin/sh\n{text}\n")
    Path("bin", name).chmod(0o755)


def test_the_wanted_version_is_found_beside_another_python3(find):
    program(f"python{VERSION}", f'exec {OWN} "$@"')
    assert find(VERSION).stdout == f"{OWN}\n"


def test_a_pyenv_version_is_found_though_its_shim_refuses(find):
    program(f"python{VERSION}", "exit 127")
    (folder := Path(f".pyenv/versions/{VERSION}.1/bin")).mkdir(parents=True)
    (folder / "python").symlink_to(OWN)
    assert Path(find(VERSION).stdout.strip()).resolve() == Path(OWN).resolve()


def test_without_it_the_last_line_says_what_to_install(find):
    program("python3.99", f'exec {OWN} "$@"')  # only its name is right
    done = find("3.99")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1].endswith("install python3.99-venv, or uv")
