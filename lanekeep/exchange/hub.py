"""Datasets and models to and from the Hugging Face Hub. Nothing else in lanekeep goes online by itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, RepositoryNotFoundError

from lanekeep.data.dataset import FILES, Dataset
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.errors import LanekeepError, one_line
from lanekeep.exchange.cards import MARK, dataset_card, model_card
from lanekeep.exchange.privacy import names_a_home, remove_homes, without_login
from lanekeep.files import refuse_existing, refuse_unasked_overwrite, scratch_folder, staged

MODEL_FILE, CARD = "model.onnx", "README.md"


def _parse(name: str) -> tuple[str, bool]:
    """The repository, and whether the name says that it is a dataset."""
    found = re.fullmatch(r"(?:https://huggingface\.co/)?(datasets/)?(\w[\w.-]*/\w[\w.-]*)/?", name, re.ASCII)
    if not found:
        raise LanekeepError(f"{name!r} is neither USER/NAME nor datasets/USER/NAME")
    return found[2], bool(found[1])


@contextmanager
def _talking(repository: str) -> Iterator[HfApi]:
    try:
        yield HfApi(library_name="lanekeep")
    except EntryNotFoundError as error:
        cause = "the Hub cannot be reached" if isinstance(error, FileNotFoundError) else "it has no lanekeep files"
        raise LanekeepError(f"{repository}: {cause}") from None
    except HfHubHTTPError as error:
        refused = isinstance(error, RepositoryNotFoundError) or error.response.status_code in (401, 403)
        advice = "it does not exist, or you need `hf auth login` with a token for it" if refused else one_line(error)
        raise LanekeepError(f"{repository}: {advice}") from None
    except (LanekeepError, OSError):
        raise
    except Exception as error:  # the HTTP library, and so its errors, differ between the client's versions
        raise LanekeepError(f"{repository}: the Hub cannot be reached ({one_line(error)})") from None


def _dataset_files(path: Path, repository: str) -> tuple[dict[str, str | bytes], str]:
    """With its card. The name of a source such as ~/data, and the notes on it, may give its owner away."""
    data = Dataset.open(path)
    sources = [
        source.changed(name=without_login(source.name), notes=tuple(map(without_login, source.notes)))
        for source in data.info.sources
    ]
    data.info = data.info.changed(sources=tuple(sources))
    files: dict[str, str | bytes] = {file: str(path / file) for file in FILES}
    files["dataset.json"] = f"{data.info.model_dump_json(indent=2)}\n".encode()
    return files, dataset_card(data, repository)


def _model_files(path: Path, repository: str) -> tuple[dict[str, str | bytes], str]:
    card, content = model_card(Pilot.load(path).info, repository), find_model(path).read_bytes()
    if names_a_home(content):
        import onnx

        remove_homes(model := onnx.load_from_string(content))
        content = model.SerializeToString()
    return {MODEL_FILE: content}, card


def push(path: Path, name: str, public: bool = False) -> str:
    """Returns the address. A push adds a commit, so what it replaces stays in the repository's history."""
    repository, _ = _parse(name)
    kind = "dataset" if path.is_dir() else "model"
    files, card = _dataset_files(path, repository) if path.is_dir() else _model_files(path, repository)
    with _talking(repository) as hub, scratch_folder() as scratch:
        address = hub.create_repo(repository, repo_type=kind, private=not public, exist_ok=True)
        about = hub.repo_info(repository, repo_type=kind)
        if not about.private and not public:
            raise LanekeepError(f"{repository} exists already, and is public; give --public to send this there")
        additions = [CommitOperationAdd(target, file) for target, file in files.items()]
        has_card = hub.file_exists(repository, CARD, repo_type=kind)
        old = has_card and Path(hub.hf_hub_download(repository, CARD, repo_type=kind, local_dir=scratch)).read_bytes()
        if not old or MARK.encode() in old:
            additions.append(CommitOperationAdd(CARD, card.encode()))
        hub.create_commit(repository, additions, commit_message=f"Add a lanekeep {kind}", repo_type=kind)
    return f"{address} ({'private' if about.private else 'public'})"


def pull(name: str, output: Path, overwrite: bool = False) -> str:
    """Returns what it is. It appears only once it has been checked, and only a model replaces anything."""
    repository, is_dataset = _parse(name)
    refuse_unasked_overwrite(output, overwrite)
    with (
        _talking(repository) as hub,
        staged(output) as scratch,
        scratch_folder(output.parent) as folder,
    ):
        kind = "dataset" if is_dataset or not hub.repo_exists(repository) else "model"
        if kind == "dataset":
            refuse_existing(output)
        revision = hub.repo_info(repository, repo_type=kind).sha  # so that a push meanwhile mixes nothing up
        for file in FILES if kind == "dataset" else [MODEL_FILE]:
            hub.hf_hub_download(repository, file, repo_type=kind, revision=revision, local_dir=folder)
        if kind == "model":
            Pilot.load(Path(folder, MODEL_FILE))
            Path(folder, MODEL_FILE).rename(scratch)
        else:
            Dataset.open(folder).verify()
            scratch.mkdir()
            for file in FILES:
                Path(folder, file).rename(scratch / file)
    return kind
