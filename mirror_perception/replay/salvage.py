"""Reads storage files front to back, for bags whose index was lost to a power cut."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
MAX_RECORD_BYTES = 2**28


class Record(NamedTuple):
    topic: str
    type_name: str
    logged_ns: int
    data: bytes


def salvage(path: Path) -> Iterator[Record]:
    """Ends at the first damage."""
    try:
        yield from {".mcap": _mcap, ".db3": _sqlite, ".bag": _ros1}[path.suffix](path)
    except Exception:  # each library meets damage with errors of its own
        return


def _mcap(path: Path) -> Iterator[Record]:
    schemas, channels = {}, {}
    with path.open("rb") as file:
        for item in StreamReader(file, record_size_limit=MAX_RECORD_BYTES).records:
            if isinstance(item, Schema):
                schemas[item.id] = item.name
            elif isinstance(item, Channel):
                channels[item.id] = item.topic, schemas.get(item.schema_id, "")
            elif isinstance(item, Message):
                yield Record(*channels[item.channel_id], item.log_time, item.data)


def _sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accept a file shorter than its header says
        topics = {key: named for key, *named in database.execute("SELECT id, name, type FROM topics")}
        for key, logged_ns, data in database.execute(
            "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        ):
            yield Record(topics[key][0], topics[key][1], logged_ns, data)


def _ros1(path: Path) -> Iterator[Record]:
    connections = {}
    with path.open("rb") as file:
        if file.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            return
        for header, data in _ros1_records(file):
            if header[b"op"] == ROS1_CONNECTION:
                type_name = _ros1_fields(data)[b"type"].decode().replace("/", "/msg/")
                connections[header[b"conn"]] = header[b"topic"].decode(), type_name
            elif header[b"op"] == ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield Record(*connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data)


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while header := _ros1_fields(_sized(file)):
        if header[b"op"] != ROS1_CHUNK:
            yield header, _sized(file)
        elif header[b"compression"] == b"none":
            file.read(4)  # the chunk's records simply follow
        else:
            decompress = bz2.decompress if header[b"compression"] == b"bz2" else lz4.frame.decompress
            yield from _ros1_records(io.BytesIO(decompress(_sized(file))))


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream = io.BytesIO(data)
    return dict(field.partition(b"=")[::2] for field in iter(lambda: _sized(stream), b""))


def _sized(file: BinaryIO) -> bytes:
    size = int.from_bytes(file.read(4), "little")
    data = file.read(min(size, MAX_RECORD_BYTES))
    if len(data) < size:
        raise EOFError
    return data
