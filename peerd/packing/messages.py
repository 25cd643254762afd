"""Copies a dataclass into a protobuf message and back, field by field of the same name.

Whoever owns a message passes its class, so no generated code is imported here. A record with `to_fields` and
`from_fields` lists its fields itself, and its `typed_like` is the class whose annotations they have.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, TypeVar, cast, get_args, get_type_hints

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from peerd.errors import BadMessageError

Record = TypeVar("Record")
AnyMessage = TypeVar("AnyMessage", bound=Message)


def to_message(record: object, kind: type[AnyMessage]) -> AnyMessage:
    """None is left out. Any other value needs a field in the message, so none is lost without a word."""
    return kind(**_arguments(record, kind.DESCRIPTOR))


def from_message(message: Message, record: type[Record]) -> Record:
    """A field that the message does not set keeps the record's default."""
    kind: Any = record
    values = {field.name: _read(value, field, _types(kind).get(field.name)) for field, value in message.ListFields()}
    return cast(Record, kind.from_fields(values) if hasattr(kind, "from_fields") else kind(**values))


def serialize(record: object, kind: type[Message]) -> bytes:
    return to_message(record, kind).SerializeToString()


def parse(data: bytes, kind: type[Message], record: type[Record]) -> Record:
    try:
        return from_message(kind.FromString(data), record)
    except (DecodeError, TypeError):
        raise BadMessageError(f"its {kind.DESCRIPTOR.name} does not decode") from None


def _arguments(record: Any, descriptor: Any) -> dict[str, Any]:
    given = (
        record.to_fields() if hasattr(record, "to_fields") else {f.name: vars(record)[f.name] for f in fields(record)}
    )
    return {name: _write(value, descriptor.fields_by_name[name]) for name, value in given.items() if value is not None}


def _write(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type:
        return int(value) if value.lstrip("-").isdecimal() else value.upper()
    if not field.message_type or isinstance(value, Mapping):
        return value
    if field.is_repeated:
        return [_arguments(entry, field.message_type) for entry in value]
    return _arguments(value, field.message_type)


def _read(value: Any, field: Any, kind: Any) -> Any:
    if field.enum_type:
        # A value from a later release has only its number.
        known = field.enum_type.values_by_number.get(value)
        name = known.name.lower() if known else str(value)
        return kind(name) if kind else name
    if not field.message_type:
        return tuple(value) if field.is_repeated else value
    if field.message_type.GetOptions().map_entry:
        return dict(value)
    return tuple(from_message(entry, kind) for entry in value) if field.is_repeated else from_message(value, kind)


@cache
def _types(kind: Any) -> dict[str, type]:
    """The record or enumeration inside each field's annotation, where it has one."""
    found = {}
    for name, hint in get_type_hints(getattr(kind, "typed_like", kind)).items():
        for inner in (hint, *(part for argument in get_args(hint) for part in (argument, *get_args(argument)))):
            if isinstance(inner, type) and (is_dataclass(inner) or issubclass(inner, Enum)):
                found[name] = inner
    return found
