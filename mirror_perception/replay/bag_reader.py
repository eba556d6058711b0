"""Opens any bag: MCAP, db3 or ROS 1; whole, split, compressed or cut short."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mirror_perception.errors import InputError
from mirror_perception.files import natural_order
from mirror_perception.relay.topics import CAMERA_INFO, TF
from mirror_perception.replay.salvage import Record, salvage

SUFFIXES = (".mcap", ".db3", ".bag")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts like this
OLD_TYPE_NAMES = {"tf/msg/tfMessage": TF}


class Bag(ExitStack):
    """Messages are read with the standard definitions, since Humble's bags hold none."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.damage: list[str] = []
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._files = {self._unpacked(file): True for file in self._find_files(path)}  # whether intact
        self._is_ros1 = all(file.suffix == ".bag" for file in self._files)
        self._store = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_JAZZY)
        if self._is_ros1:
            self._store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        for file in self._files:
            self._survey(file)
        if not self.counts.total():
            raise InputError(f"{path} holds no readable messages")

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for file, intact in self._files.items():
            given = 0
            if intact:
                try:
                    for record in self._indexed(file, topics):
                        yield record
                        given += 1
                    continue
                except Exception as error:  # each storage meets damage with errors of its own
                    self._note_damage(f"{file.name} is damaged ({error})")
            yield from islice((record for record in salvage(file) if record.topic in topics), given, None)

    def decode(self, record: Record) -> Any:
        type_name = self.types[record.topic]
        try:
            if not self._is_ros1:
                packed = record.data[:4] == ZSTD_MAGIC
                data = (
                    zstandard.ZstdDecompressor().stream_reader(record.data).read() if packed else record.data
                )
                return self._store.deserialize_cdr(data, type_name)
            message: Any = self._store.deserialize_ros1(record.data, type_name)
        except (SerdeError, zstandard.ZstdError) as error:
            raise InputError(f"a message on {record.topic} does not deserialise: {error}") from error
        if type_name == CAMERA_INFO:  # ROS 1 spells D, K, R and P in capitals
            return SimpleNamespace(
                **{name.lower(): getattr(message, name) for name in message.__dataclass_fields__}
            )
        return message

    def first(self, topic: str) -> Any | None:
        for record in islice(self.records([topic]), 5):
            with suppress(InputError):
                return self.decode(record)
        return None

    def _find_files(self, path: Path) -> list[Path]:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        folder = path.parent if path.name == "metadata.yaml" else path
        found = natural_order(folder.iterdir()) if folder.is_dir() else [path]
        files = [
            file
            for file in found
            if file.name.removesuffix(".zstd").removesuffix(".active").endswith(SUFFIXES)
        ]
        files = [file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files]
        if not files:
            raise InputError(f"{path} is not a bag: expected .mcap, .db3 or .bag files")
        with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
            listed = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
            for name in {Path(name).name for name in listed["relative_file_paths"]} - {
                file.name for file in found
            }:
                self._note_damage(f"{name} is missing")
        return files

    def _unpacked(self, file: Path) -> Path:
        plain = self._scratch / file.stem
        if file.suffix == ".active":
            plain.symlink_to(file.resolve())
        elif file.suffix == ".zstd":
            with file.open("rb") as source, plain.open("wb") as target, suppress(zstandard.ZstdError):
                zstandard.ZstdDecompressor().copy_stream(source, target)
        return plain if file.suffix in (".active", ".zstd") else file

    def _survey(self, file: Path) -> None:
        try:
            with _reader(file) as reader:
                found = [(item.topic, item.msgtype, item.msgcount) for item in reader.connections]
        except Exception:
            self._files[file] = False
            self._note_damage(f"{file.name} is cut short or damaged")
            found = [
                (*named, count) for named, count in Counter(record[:2] for record in salvage(file)).items()
            ]
        for topic, type_name, count in found:
            if count:
                self.types[topic] = OLD_TYPE_NAMES.get(type_name, type_name)
                self.counts[topic] += count

    def _indexed(self, file: Path, topics: Collection[str]) -> Iterator[Record]:
        with _reader(file) as reader:
            if connections := [item for item in reader.connections if item.topic in topics]:
                for connection, logged_ns, data in reader.messages(connections):
                    yield Record(connection.topic, connection.msgtype, logged_ns, data)

    def _note_damage(self, note: str) -> None:
        if note not in self.damage:
            self.damage.append(note)


def _reader(file: Path) -> Any:
    return rosbag1.Reader(file) if file.suffix == ".bag" else rosbag2.Reader(file)
