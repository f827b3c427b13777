"""Records to and from JSON data. The records' own annotations are the schema."""

import collections
import dataclasses
import functools
import types
import typing
from typing import Any, Literal, TypeVar

from .records import Apply, ComparisonRecord, ProfileRecord, Signed

FORMAT = "gpuprof"
VERSION = 1

_KINDS = {ProfileRecord: "profile", ComparisonRecord: "comparison"}
_SAVED_NAMES = {"op_class": "class"}
_LARGEST_NUMBER = 2**80  # No true figure comes near it, and sums of such numbers stay finite.

Record = TypeVar("Record")


class FormatError(ValueError):
    """The data is not a profile that this version can read."""


def field_values(record: Any) -> dict[str, Any]:
    """Return a record's fields by name. Unlike `vars`, this works for a record with slots."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        items = field_values(value).items()
        saved = {_SAVED_NAMES.get(name, name): encode(item) for name, item in items}
        kind = _KINDS.get(type(value))
        return {"format": FORMAT, "version": VERSION, "kind": kind, **saved} if kind else saved
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value


def decode(data: Any) -> ProfileRecord | ComparisonRecord:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise FormatError("not a gpuprof profile")
    version = decode_as(int, data.get("version"), "version")
    if version != VERSION:
        raise FormatError(f"format version {version}, and this gpuprof reads version {VERSION}")
    if decode_as(Literal["profile", "comparison"], data.get("kind"), "kind") == "profile":
        return decode_record(ProfileRecord, data)
    return decode_record(ComparisonRecord, data)


def decode_record(record_type: type[Record], data: Any, path: str = "") -> Record:
    _require(isinstance(data, dict), path, "an object")
    values = {}
    for name, key, annotation, plain, required in _schema(record_type):  # type: ignore[arg-type]
        value = data.get(key, dataclasses.MISSING)
        kind = type(value)
        if kind in plain and (kind not in (int, float) or 0 <= value < _LARGEST_NUMBER):
            values[name] = value  # This short cut makes large files load several times faster.
        elif value is not dataclasses.MISSING:
            values[name] = decode_as(annotation, value, f"{path}.{key}" if path else key)
        elif required:
            raise FormatError(f"{path}.{key} is missing" if path else f"{key} is missing")
    if record_type is ProfileRecord:
        _require_unique_ids(values["applies"])
    return record_type(**values)


def _require_unique_ids(applies: list[Apply]) -> None:
    for id_, count in collections.Counter(apply.id for apply in applies).most_common(1):
        if count > 1:
            raise FormatError(f"two Applies have the id {id_}")


def decode_as(annotation: Any, value: Any, path: str) -> Any:
    if annotation in (int, float):
        is_number = type(value) is int or type(value) is annotation
        wanted = "a whole number" if annotation is int else "a number"
        _require(is_number and 0 <= value < _LARGEST_NUMBER, path, f"{wanted}, zero or more")
        return annotation(value)
    if annotation is Signed:
        _require(type(value) is int and abs(value) < _LARGEST_NUMBER, path, "a whole number")
        return value
    if annotation in (str, bool):
        _require(type(value) is annotation, path, "text" if annotation is str else "true or false")
        return value
    origin, arguments = _parts(annotation)
    if origin in (types.UnionType, typing.Union):  # always "something or None"
        return None if value is None else decode_as(arguments[0], value, path)
    if origin is Literal:
        if value not in arguments:
            raise FormatError(f"{path} should be {' or '.join(map(repr, arguments))}")
        return value
    if origin in (list, tuple):
        _require(isinstance(value, list), path, "a list")
        return origin(decode_as(arguments[0], item, f"{path}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        _require(isinstance(value, dict), path, "an object")
        return value
    return decode_record(annotation, value, path)


def _require(condition: bool, path: str, wanted: str) -> None:
    if not condition:
        raise FormatError(f"{path} should be {wanted}")


@functools.cache
def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(annotation), typing.get_args(annotation)


def _plain_types(annotation: Any) -> frozenset[type]:
    """Return the types of JSON value that a field accepts without conversion."""
    origin, arguments = _parts(annotation)
    options = arguments if origin in (types.UnionType, typing.Union) else (annotation,)
    return frozenset(each for each in options if each in (int, float, str, bool, types.NoneType))


@functools.cache
def _schema(record_type: Any) -> list[tuple[str, str, Any, frozenset[type], bool]]:
    """Return each field's name, key, type and plain types, and whether a file must have it."""
    return [
        (
            field.name,
            _SAVED_NAMES.get(field.name, field.name),
            field.type,
            _plain_types(field.type),
            field.default is field.default_factory is dataclasses.MISSING,
        )
        for field in dataclasses.fields(record_type)
    ]
