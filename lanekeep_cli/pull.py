from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep_cli import options as o


def pull(
    repository: Annotated[str, Argument(metavar="[datasets/]USER/NAME", help="What `lanekeep push` made.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PATH", help="A new folder, or a new ONNX file.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Fetch a dataset or model from the Hugging Face Hub."""
    from lanekeep.exchange import hub

    print(f"{output}: a {hub.pull(repository, output, overwrite)}, checked")
