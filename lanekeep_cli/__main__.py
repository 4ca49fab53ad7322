import logging
import os
import signal
import sys

import typer

from lanekeep import __version__
from lanekeep.errors import LanekeepError, ReportedError, one_line
from lanekeep_cli import convert, dagger, drive, evaluate, train

_EXTRAS = {"torch": "train", "onnx": "train"}

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (drive.drive, convert.convert, train.train, evaluate.evaluate, dagger.dagger):
    app.command()(command)


@app.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Teach a car to keep its lane from one camera."""
    if version:
        print(f"lanekeep {__version__}")
        raise typer.Exit


def main() -> None:
    logging.basicConfig(format="note: %(message)s")
    # Our matrices are 3 x 3, and OpenBLAS's idle threads would take the cores from the real work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that half-written files are removed
    try:
        app(prog_name="lanekeep")
    except ReportedError:
        sys.exit(1)
    except (LanekeepError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        sys.exit(f"error: this command needs {error.name}; install lanekeep with the extra [{_EXTRAS[error.name]}]")


if __name__ == "__main__":
    main()
