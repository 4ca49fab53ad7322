"""The cards of the Hugging Face Hub. They say only what the files themselves hold."""

import re
from collections import Counter

from lanekeep.data.dataset import Dataset
from lanekeep.data.labelling import TURN_LOCK
from lanekeep.driving.model import ModelInfo

MARK = "<!-- Written by `lanekeep push`. Remove this line, and the next push leaves your text alone. -->"


def _text(name: str) -> str:
    return re.sub(r"[^\w .,/%;()-]", lambda found: f"&#{ord(found[0])};", name)


def _card(front: str, repository: str, summary: str, facts: dict[str, str], command: str) -> str:
    rows = "\n".join(f"| {key} | {_text(value)} |" for key, value in facts.items())
    return (
        f"---\n{front}\ntags: [lanekeep, lane-keeping, imitation-learning]\n---\n{MARK}\n\n"
        f"# {repository}\n\n{summary}\n\n| | |\n|---|---|\n{rows}\n\n```sh\n{command}\n```\n"
    )


def dataset_card(data: Dataset, repository: str) -> str:
    steering, frames = data.info.rig.car.lock_fractions(data.curvature), Counter[str]()
    for source in data.info.sources:
        frames[f"{source.name} ({source.kind})"] += source.frames
    facts = {
        "Frames": f"{len(data):,}, of which {(~data.used).sum():,} are excluded",
        "Turns": f"{(steering > TURN_LOCK).mean():.0%} left, {(steering < -TURN_LOCK).mean():.0%} right",
        "Largest sources": "; ".join(f"{name}: {count:,}" for name, count in frames.most_common(10)),
        "SHA-256": data.info.sha256,
    }
    summary = "Camera frames with steering labels, as a lanekeep dataset. Each source keeps its own licence and credit."
    command = f"lanekeep pull datasets/{repository} -o data"
    return _card(
        "task_categories: [robotics]\nviewer: false", repository, summary, facts | data.info.rig.facts(), command
    )


def model_card(info: ModelInfo, repository: str) -> str:
    summary = "An ONNX model that steers from one camera, for simulators and model cars. It is not for public roads."
    command = f"lanekeep pull {repository} -o model.onnx"
    return _card("pipeline_tag: robotics\nlibrary_name: onnx", repository, summary, info.facts(), command)
