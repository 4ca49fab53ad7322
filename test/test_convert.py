import json
import random
from pathlib import Path

import numpy as np
import pytest
from bags import frame_messages, write_bag
from rosbags.rosbag2 import Reader

from lanekeep import Dataset, LanekeepError
from lanekeep.data import bag_writer, topics
from lanekeep.data.convert import convert
from lanekeep.data.labelling import WINDOW
from lanekeep.data.recording import BackgroundBag
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.geometry import Camera
from lanekeep.driving.profile import RecorderSettings, Rig

BAG, OUT = Path("bag"), Path("dataset")


def frames(numbers, **options):
    return [message for number in numbers for message in frame_messages(number, **options)]


def kept(dataset):
    """The frames' numbers, once each label is seen to belong to its image."""
    numbers = [int(dataset.frame(i)[0, 0, 0]) for i in range(len(dataset))]
    assert dataset.curvature == pytest.approx(np.array(numbers) / 1000)
    assert (np.diff(dataset.labels["time_s"]) > 0).all()
    return numbers


def test_labels_are_the_experts_and_pair_by_stamp_whatever_the_order():
    messages, rng = frames(range(100)), random.Random(0)
    lag = {topic: rng.randrange(40) * 50_000_000 for topic, _, _ in messages}
    write_bag(BAG, sorted(messages, key=lambda message: message[1] + lag[message[0]]))
    dataset = convert([BAG], OUT)
    assert kept(dataset) == list(range(100))
    assert dataset.labels[["turn", "side", "speed_mps"]][0].tolist() == (1, -1, 5)
    assert np.isnan(dataset.labels["x_m"]).all()  # this bag has no pose


@pytest.mark.parametrize(("window", "cut"), [(None, 30), (1.5, 30), (0.0, 0), (0.25, 5), (2.0, 40)])
def test_the_window_is_cut_and_can_be_cut_anew(window, cut):
    write_bag(BAG, frames(range(100), takeover_at=20))
    before = (BAG / "bag_0.mcap").read_bytes()
    dataset = convert([BAG], OUT, ImportOptions(stabilization=window))
    assert kept(dataset) == [*range(20), *range(20 + cut, 100)]
    (source,) = dataset.info.sources
    assert (source.cut.get(WINDOW, 0), source.cut_recoveries) == (cut, min(cut, 10))
    assert (BAG / "bag_0.mcap").read_bytes() == before


def test_what_is_no_label_is_counted_by_cause():
    unlabelled = [message for message in frames([2]) if message[0] != topics.EXPERT]
    broken = [(topics.IMAGE, 1, b"\0\1\0\0rubbish")]
    write_bag(BAG, frames([0], speed=0.0) + frames([1], speed=-1.0) + unlabelled + broken + frames([3, 3, 4]))
    dataset = convert([BAG], OUT)
    assert kept(dataset) == [3, 4]
    causes = {"at standstill or in reverse": 2, "without an expert's label": 1, "unreadable": 1, "repeated": 1}
    assert dataset.info.sources[0].cut == causes


def test_a_restarted_clock_and_a_second_bag_follow_in_time():
    write_bag(BAG, frames(range(5, 10)) + frames(range(8)))
    write_bag(Path("other"), frames(range(3)))
    assert kept(convert([BAG, Path("other")], OUT)) == [*range(5, 10), *range(8), *range(3)]


def test_large_frames_are_stored_small():
    write_bag(BAG, frames(range(3), size=(600, 800)), Rig(camera=Camera(width=800, height=600)))
    assert convert([BAG], OUT).frame(2).shape == (150, 200, 3)


def test_a_bag_that_was_never_closed_converts_up_to_its_last_flush():
    write_bag(BAG, frames(range(50)), close=False)
    with (BAG / "bag_0.mcap").open("ab") as file:
        file.write(b"\x06\xff\xff\0\0\0\0\0\0half a chunk")
    dataset = convert([BAG], OUT)
    assert kept(dataset) == list(range(50))
    assert dataset.info.sources[0].notes == (
        "bag_0.mcap was cut short, or is damaged; what comes before that was read",
    )


def test_a_damaged_chunk_costs_only_its_own_frames():
    writer = write_bag(BAG, frames(range(10)), close=False)
    start = (BAG / "bag_0.mcap").stat().st_size
    for numbers in (range(10, 20), range(20, 30)):
        for message in frames(numbers):
            writer.write(*message)
        writer.flush()
    writer.close()
    with (BAG / "bag_0.mcap").open("r+b") as file:
        file.seek(start + 200)
        file.write(b"rubbish")
    dataset = convert([BAG], OUT)
    assert kept(dataset) == [*range(10), *range(20, 30)]
    assert "a damaged chunk" in dataset.info.sources[0].notes[0]


def test_a_long_recording_is_split_into_files_that_read_as_one(monkeypatch):
    monkeypatch.setattr(bag_writer, "FLUSHES_A_FILE", 1)
    writer = write_bag(BAG, [], close=False)
    for number in range(12):
        for message in frames([number]):
            writer.write(*message)
        writer.flush()
    writer.close()
    assert kept(convert([BAG], OUT)) == list(range(12))
    with Reader(BAG) as reader:
        assert (len(list(reader.messages())), len(list(BAG.glob("*.mcap")))) == (74, 13)


def test_frames_can_be_kept_apart_in_time():
    write_bag(BAG, frames(range(100)))
    assert kept(convert([BAG], OUT, ImportOptions(spacing=1.0))) == [0, 20, 40, 60, 80]


@pytest.mark.parametrize("frames_late", [3, -2])
def test_labels_can_be_shifted_by_a_lag(frames_late):
    write_bag(BAG, frames(range(20)) + frames(range(10)))
    dataset = convert([BAG], OUT, ImportOptions(lag=frames_late / 20))
    numbers = [n for count in (20, 10) for n in range(count) if 0 <= n + frames_late < count]
    assert dataset.frames[:, 0, 0, 0].tolist() == numbers
    assert dataset.curvature * 1000 == pytest.approx(np.array(numbers) + frames_late)


def test_a_dataset_too_large_to_map_gives_the_same_frames(monkeypatch):
    write_bag(BAG, frames(range(5)))
    monkeypatch.setattr("lanekeep.data.dataset.MAX_MAPPED_BYTES", 0)
    dataset = convert([BAG], OUT)
    assert (kept(dataset), dataset.frame(-1)[0, 0, 0]) == ([0, 1, 2, 3, 4], 4)


def test_rosbags_reads_our_bags_and_the_metadata_is_humbles():
    write_bag(BAG, frames(range(10)))
    with Reader(BAG) as reader:
        assert reader.topics["/lanekeep/camera/image"].msgcount == 10
        assert len(list(reader.messages())) == reader.message_count == 62
    text = (BAG / "metadata.yaml").read_text()
    assert "version: 5" in text
    assert 'offered_qos_profiles: "- history' in text  # a list here is what Humble cannot read


def test_frames_that_never_reach_the_recorder_are_counted():
    bag = BackgroundBag(BAG, "/lanekeep", topics.IMAGE, "{}", 1, RecorderSettings())
    for number in range(1, 21):
        bag.add(topics.CAMERA_INFO, number, b"")
        if number not in (1, 7, 8, 15):  # the first is from before the recorder had found the camera
            bag.add(topics.IMAGE, number, b"")
    bag.close()
    assert (bag.written, bag.dropped) == (16, 3)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"rig": Rig(camera=Camera(fov_deg=60))}, "another camera.*fov_deg 60"),
        ({"version": 2}, "format 2.*upgrade"),
    ],
)
def test_a_failed_conversion_leaves_nothing(second, cause):
    write_bag(BAG, frames(range(3)))
    write_bag(Path("other"), frames(range(3)), **second)
    with pytest.raises(LanekeepError, match=cause):
        convert([BAG, Path("other")], OUT)
    assert sorted(path.name for path in Path().iterdir()) == ["bag", "other"]


def test_no_usable_frame_is_an_error():
    write_bag(BAG, frames(range(3), speed=0.0))
    with pytest.raises(LanekeepError, match=r"no usable frame.*3 at standstill"):
        convert([BAG], OUT)


def test_nothing_is_overwritten():
    write_bag(BAG, frames(range(3)))
    convert([BAG], OUT)
    for again in (lambda: write_bag(BAG, []), lambda: convert([BAG], OUT)):
        with pytest.raises(LanekeepError, match="never overwritten"):
            again()
    assert len(Dataset.open(OUT)) == 3


@pytest.mark.parametrize("name", ["frames.rgb", "labels.npy", "dataset.json"])
def test_a_truncated_dataset_is_refused(name):
    write_bag(BAG, frames(range(3)))
    convert([BAG], OUT)
    (OUT / name).write_bytes((OUT / name).read_bytes()[:-20])
    with pytest.raises(LanekeepError, match="is damaged"):
        Dataset.open(OUT)


def test_a_newer_dataset_is_refused():
    OUT.mkdir()
    (OUT / "dataset.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(LanekeepError, match=r"format 99.*upgrade"):
        Dataset.open(OUT)
