import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from lanekeep import __version__
from lanekeep.errors import LanekeepError, one_line
from lanekeep.process import settle_libraries
from lanekeep_cli import (
    adopt,
    calibrate,
    convert,
    dagger,
    deploy,
    doctor,
    drive,
    evaluate,
    exclude,
    inspect,
    pull,
    push,
    stop,
    sweep,
    train,
    video,
)
from lanekeep_cli.outputs import CheckedCommand

# Typer takes this class from Click or from its own copy of it, by version, and exports only a subclass.
_UsageError: Any = typer.BadParameter.__base__
_EXTRAS = {
    "torch": "train",
    "onnx": "train",
    "tensorboardX": "train",
    "huggingface_hub": "hub",
    "distributed": "cluster",
}

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_EXPERIMENT = drive, convert, inspect, exclude, train, evaluate, dagger, sweep, video
for module in (*_EXPERIMENT, adopt, push, pull, calibrate, deploy, stop, doctor):
    app.command(cls=CheckedCommand)(getattr(module, module.__name__.rpartition(".")[2]))


@app.callback(invoke_without_command=True)
def options(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Print the version.")
) -> None:
    """Teach a car to keep its lane from one camera."""
    if version:
        print(f"lanekeep {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        print(context.get_help())


@contextmanager
def _interruptible() -> Iterator[None]:
    """Makes each signal to stop a KeyboardInterrupt, so that half-written files are removed."""
    caught = []

    def interrupt(number: int, _frame: object) -> None:
        caught.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)  # even in a script's background job, which starts deaf to it
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), interrupt)
    try:
        yield
    except Exception:
        if caught:  # compiled libraries, NumPy among them, can turn it into an error of their own
            sys.exit(128 + signal.SIGINT)
        raise


def main() -> None:
    logging.basicConfig(format="note: %(message)s")
    settle_libraries()
    try:
        with _interruptible():
            sys.exit(app(prog_name="lanekeep", standalone_mode=False))
    except _UsageError as error:
        sys.exit(f"error: {one_line(error.format_message())}")
    except (LanekeepError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")
    except MemoryError:
        sys.exit("error: this machine has run out of memory")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        sys.exit(f"error: this command needs {error.name}; install lanekeep with the extra [{_EXTRAS[error.name]}]")


if __name__ == "__main__":
    main()
