"""Reads a model's descriptive fields straight from protobuf's wire format, passing over its weights."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

# Field numbers in onnx.proto.
_MODEL_TEXTS = {2: "producer_name", 4: "domain", 6: "description"}
_MODEL_VERSION, _MODEL_GRAPH, _MODEL_PROPERTIES = 5, 7, 14
_GRAPH_TEXTS = {2: "graph_name", 10: "graph_description"}
_PROPERTY_KEY, _PROPERTY_VALUE = 1, 2

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


@dataclass
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


def _varint(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _fields(stream: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """Each field's number, with its value if it is an integer and otherwise the size of the bytes that come next."""
    end = stream.tell() + size
    while stream.tell() < end:
        number, wire = divmod(_varint(stream), 8)
        value = _varint(stream) if wire in (_VARINT, _LENGTH_DELIMITED) else _FIXED_SIZES.get(wire, 0)
        following = stream.tell() + (0 if wire == _VARINT else value)
        yield number, value
        stream.seek(following)


def _text(stream: BinaryIO, size: int) -> str:
    return stream.read(size).decode(errors="replace")


def read_metadata(stream: BinaryIO) -> ModelMetadata:
    """The stream must hold a model that the compiler has accepted."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    metadata = ModelMetadata()
    for number, value in _fields(stream, size):
        if number in _MODEL_TEXTS:
            setattr(metadata, _MODEL_TEXTS[number], _text(stream, value))
        elif number == _MODEL_VERSION:
            metadata.version = value - (value >> 63 << 64)
        elif number == _MODEL_PROPERTIES:
            entry = {part: _text(stream, length) for part, length in _fields(stream, value)}
            metadata.custom_metadata_map[entry.get(_PROPERTY_KEY, "")] = entry.get(_PROPERTY_VALUE, "")
        elif number == _MODEL_GRAPH:
            for part, length in _fields(stream, value):
                if part in _GRAPH_TEXTS:
                    setattr(metadata, _GRAPH_TEXTS[part], _text(stream, length))
    return metadata
