from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def push(
    path: Annotated[Path, Argument(metavar="PATH", help="A dataset or a model.")],
    repository: Annotated[str, Argument(metavar="USER/NAME", help="It is made if it does not exist.")],
    public: Annotated[bool, Option("--public", help="Let everybody see it. Default: private.")] = False,
) -> None:
    """Send a dataset or model to the Hugging Face Hub, with a generated card."""
    from lanekeep.exchange import hub

    print(hub.push(path, repository, public))
