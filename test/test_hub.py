"""`push` and `pull` with the real client, against a stand-in on loopback."""

import json
from pathlib import Path

import pytest
from logs import converted, simulated_drive, write_log
from running import lanekeep, refusal
from standin_hub import TOKEN, standin_hub

from lanekeep import Dataset
from lanekeep.files import shipped

pytest.importorskip("huggingface_hub")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with standin_hub() as server:
        off = {f"HF_HUB_DISABLE_{name}": "1" for name in ("XET", "TELEMETRY", "PROGRESS_BARS")}
        for name, value in {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(tmp_path / "hf"),
            **off,
        }.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_a_dataset_goes_up_private_with_its_card_and_comes_back_checked(hub, tmp_path):
    sent = converted(write_log("my <b>|log", *(part[:20] for part in simulated_drive())))
    assert "(private)" in lanekeep("push", sent.path, "lab/laps")
    repository = hub.repositories["dataset", "lab/laps"]
    card = repository["files"]["README.md"].decode()
    assert repository["private"]
    assert "| Frames | 20," in card
    assert "<b>" not in card
    assert not any(str(tmp_path).encode() in content for content in repository["files"].values())

    lanekeep("pull", "lab/laps", "-o", "back")
    assert (Dataset.open("back").frames == sent.frames).all()
    assert sorted(file.name for file in Path("back").iterdir()) == ["dataset.json", "frames.rgb", "labels.npy"]
    repository["files"]["frames.rgb"] = repository["files"]["frames.rgb"][::-1]
    assert "is not what its dataset.json says" in refusal("pull", "datasets/lab/laps", "-o", "spoilt")
    assert not Path("spoilt").exists()


def test_a_model_reaches_a_public_place_only_when_asked_and_an_edited_card_is_kept(hub):
    lanekeep("push", "road", "lab/road", "--public")
    files = hub.repositories["model", "lab/road"]["files"]
    assert b"straight on the right" in files["README.md"]
    files["README.md"] = b"my own words"
    assert "is public; give --public" in refusal("push", "picar", "lab/road")
    assert files["model.onnx"] == shipped("models/road.onnx").read_bytes()
    lanekeep("push", "picar", "lab/road", "--public")
    lanekeep("pull", "lab/road", "-o", "back.onnx")
    assert Path("back.onnx").read_bytes() == shipped("models/picar.onnx").read_bytes()
    assert files["README.md"] == b"my own words"


def test_a_refusal_names_its_cause(hub, monkeypatch):
    assert "does not exist" in refusal("pull", "lab/absent", "-o", "out")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "hf auth login" in refusal("push", "road", "lab/road")


def test_a_pull_replaces_a_model_only_when_asked_and_a_dataset_never(hub):
    lanekeep("push", "picar", "lab/picar")
    lanekeep("push", converted(write_log("log", *(part[:5] for part in simulated_drive()))).path, "lab/laps")
    Path("mine.onnx").write_bytes(mine := shipped("models/road.onnx").read_bytes())
    assert "--overwrite" in refusal("pull", "lab/picar", "-o", "mine.onnx")
    assert "never overwritten" in refusal("pull", "lab/laps", "-o", "mine.onnx", "--overwrite")
    assert Path("mine.onnx").read_bytes() == mine
    lanekeep("pull", "lab/picar", "-o", "mine.onnx", "--overwrite")
    assert Path("mine.onnx").read_bytes() == shipped("models/picar.onnx").read_bytes()


def test_a_push_gives_no_login_name_away(hub, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.setenv("LOGNAME", "mcurie")
    about = converted(write_log("log", *(part[:5] for part in simulated_drive()))).path / "dataset.json"
    fields = json.loads(about.read_text())
    fields["sources"][0] |= {"name": "mcurie/data", "notes": ["images are in /home/mcurie/frames"]}
    about.write_text(json.dumps(fields))
    model = onnx.load(shipped("models/picar.onnx"))
    model.graph.node[0].doc_string = r'File "C:\Users\mcurie\net.py", line 3'
    onnx.save(model, "mine.onnx")

    for path, name in ((about.parent, "laps"), ("mine.onnx", "model")):
        lanekeep("push", path, f"lab/{name}")
        lanekeep("pull", f"lab/{name}", "-o", f"{name}-back")
    assert not any(b"mcurie" in content for each in hub.repositories.values() for content in each["files"].values())
    assert Dataset.open("laps-back").info.sources[0].name == "~/data"
