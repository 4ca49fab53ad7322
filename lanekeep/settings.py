"""Typed settings. Unknown keys and wrong types are refused, with their place."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lanekeep.errors import LanekeepError
from lanekeep.files import read_limited, shipped

MAX_YAML_BYTES = 64 * 1024


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _as_typed_by_people(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return {} if data is None else data  # a section with every line commented out
        clean = {}
        for typed_key, value in data.items():
            key = str(typed_key).strip().lower()
            if key not in cls.model_fields:
                near = get_close_matches(key, cls.model_fields, n=1)
                advice = f"did you mean {near[0]!r}?" if near else f"known: {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {typed_key!r} ({advice})")
            if key in clean:
                raise ValueError(f"{key} is given twice")
            kind = cls.model_fields[key].annotation
            if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
                raise ValueError(f"{key} should be a number, not {value}")
            is_choice = Literal in map(get_origin, (kind, *get_args(kind))) and isinstance(value, str)
            clean[key] = value.strip().lower() if is_choice else value
        return clean

    @classmethod
    def parse(cls, data: Any, where: str) -> Self:
        """From a mapping or JSON text; `where` starts the error message."""
        try:
            return cls.model_validate_json(data) if isinstance(data, bytes) else cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "model_type":
                cause = "should be lines of `key: value`"
            elif first["type"] != "json_invalid" and isinstance(first["input"], str | int | float):
                cause += f", not {repr(first['input'])[:60]}"
            place = ".".join(map(str, first["loc"]))
            raise LanekeepError(": ".join(filter(None, (where, place, cause)))) from None

    @classmethod
    def load(cls, path: Path, what: str) -> Self:
        return cls.parse(read_yaml(path, what), f"{what} {path}")

    @classmethod
    def named(cls, name: str, what: str) -> Self:
        """A YAML file, or a shipped one by its name."""
        folder, path = shipped(f"config/{what}s"), Path(name)
        if not path.is_file() and (not path.suffix or path.parent == Path(f"config/{what}s")):
            path = folder / f"{path.stem.strip().lower()}.yaml"
            if not path.is_file():
                known = ", ".join(sorted(file.stem for file in folder.glob("*.yaml")))
                raise LanekeepError(f"{what} {name!r} is neither a YAML file nor one of {known}")
        return cls.load(path, what)

    def changed(self, **changes: Any) -> Self:
        """A validated copy. A change to None leaves that value alone, as an option that was not given."""
        given = {key: value for key, value in changes.items() if value is not None}
        kept = {key: getattr(self, key) for key in self.model_fields_set}
        return self.parse(kept | given, "")

    @property
    def is_whole(self) -> bool:
        """Whether every value was given, and none is a default."""
        sections = (value for _, value in self if isinstance(value, Settings))
        return self.model_fields_set == type(self).model_fields.keys() and all(each.is_whole for each in sections)

    def differences(self, other: Self) -> str:
        pairs = ((key, getattr(self, key), getattr(other, key)) for key in type(self).model_fields)
        return ", ".join(f"{key} {theirs} against {ours}" for key, ours, theirs in pairs if ours != theirs)

    def over(self, base: Self) -> Self:
        """These settings where they were given, and `base` for the rest."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        for key, value in given.items():
            if isinstance(value, Settings) and getattr(base, key) is not None:
                given[key] = value.over(getattr(base, key))
        return base.changed(**given)


def read_yaml(path: Path, what: str, limit_bytes: int = MAX_YAML_BYTES) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        text = read_limited(path, limit_bytes, what)
        if _expanded_size(YAML(typ="safe").compose(text), {}) > limit_bytes:
            raise LanekeepError(f"{what} {path} has aliases that make it larger than the limit")
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise LanekeepError(f"{what} {path}{line} is not valid YAML: {cause}") from None


def _expanded_size(node: Any, known: dict[int, int]) -> int:
    """Of a YAML document, in values, with each alias counted as what it stands for."""
    if id(node) not in known:
        inside = node if isinstance(node, tuple) else getattr(node, "value", "")
        known[id(node)] = 1 if isinstance(inside, str) else 1 + sum(_expanded_size(each, known) for each in inside)
    return known[id(node)]


def check_format(found: object, supported: int, where: str) -> None:
    if not isinstance(found, int) or found < 1:
        raise LanekeepError(f"{where} has no valid format version")
    if found > supported:
        raise LanekeepError(f"{where} has format {found}, and this lanekeep reads up to {supported}; upgrade")
