import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep.driving.profile import Method, Profile, load_profile
from lanekeep.errors import LanekeepError
from lanekeep.experiments.experiment import Scoring, Variant
from lanekeep.training.recipe import Recipe, load_recipe
from lanekeep_nodes.parameters import flattened


def profile_from(content):
    Path("car.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_profile("sim", Path("car.yaml"))


def test_the_shipped_files_agree_with_the_defaults_that_a_lone_node_has():
    assert load_profile("sim").model_dump() == Profile().model_dump()
    assert load_recipe("default").model_dump() == Recipe().model_dump()


@pytest.mark.parametrize(
    "content",
    [
        "car:\n  wheelbase_m: 2.5\n",
        "\ufeffcar:\r\n\r\n  wheelbase_m: 2.5\r\n",
        "# my car\n---\nCar:\n    Wheelbase_M: '2.5'\narbiter:\n#  stabilization_s: 1\n",
        "car: {wheelbase_m: 25e-1}".encode("utf-16"),
    ],
)
def test_a_profile_as_people_save_it_changes_only_what_it_names(content):
    expected = Profile().model_dump()
    expected["car"]["wheelbase_m"] = 2.5
    assert profile_from(content).model_dump() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("car:\n  wheelbase: 2.5", "car: unknown key 'wheelbase' .did you mean 'wheelbase_m'"),
        ("car:\n  wheelbase_m: 2,5", "car.wheelbase_m: .*number.*'2,5'"),
        ("car:\n  wheelbase_m: true", "wheelbase_m should be a number"),
        ("car:\n  wheelbase_m: .nan", "finite"),
        ("car:\n  wheelbase_m: -1", "greater than 0"),
        ("car:\n  track_m: 1\n  track_m: 2", "line 3 .*duplicate key"),
        ("car:\n  track_m: 1\n  TRACK_M: 2", "track_m is given twice"),
        ("car:\n\ttrack_m: 1", "line 2"),
        ("car: 3", "car: should be lines of"),
        ("format: 2", "format"),
        ("arbiter:\n  handback_offset_m: 2", "must be below takeover_offset_m"),
        ("[" * 5000, "not valid YAML"),
        ("#" * 70_000, "larger than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_profile_is_refused_with_its_cause(content, cause):
    with pytest.raises(LanekeepError, match=cause):
        profile_from(content)


_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["car", "sim", "track_m", 1]), inner),
)


@given(_values)
def test_any_value_is_a_profile_or_a_one_line_refusal(value):
    try:
        assert Profile.parse(value, "file").car.track_m > 0
    except LanekeepError as error:
        assert str(error).startswith("file: ")
        assert "\n" not in str(error)


@pytest.mark.parametrize("kind", [Profile, Method, Recipe, Variant, Scoring])
def test_the_manual_lists_every_key(kind):
    words = set(re.findall(r"\w+", (Path(__file__).parents[1] / "docs" / "configuration.md").read_text()))
    keys = {part for key in flattened(kind()) if not key.startswith("scenario.") for part in key.split(".")}
    assert keys - words <= {"format"}
