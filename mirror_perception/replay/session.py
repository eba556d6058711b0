"""One replay: the relay between a bag and the output folder."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection
from mirror_perception.detection.overlay import overlay
from mirror_perception.errors import InputError
from mirror_perception.geometry.frames import ColourFrame, Header
from mirror_perception.messages import writing
from mirror_perception.messages.fields import Fields, read_header
from mirror_perception.pipeline import Pipeline, load_detector
from mirror_perception.relay.diagnosis import diagnostics, find_problems
from mirror_perception.relay.health import Health
from mirror_perception.relay.relay import Relay
from mirror_perception.relay.stream_detector import StreamDetector
from mirror_perception.relay.topics import OUTPUTS, TF
from mirror_perception.replay.bag_reader import Bag
from mirror_perception.replay.bag_writer import BagWriter
from mirror_perception.replay.discovery import choose_topics
from mirror_perception.replay.findings import Findings
from mirror_perception.replay.floor_plan import FloorPlan, latest_sweep
from mirror_perception.replay.mask_tracks import open_masks
from mirror_perception.replay.player import Clock, Frame, Player
from mirror_perception.replay.reading_ahead import Reading, detect_ahead
from mirror_perception.replay.salvage import Record
from mirror_perception.replay.video import OverlayVideo
from mirror_perception.settings import Settings


@dataclass(frozen=True)
class Options:
    topics: dict[str, str] = field(default_factory=dict)
    masks_from: str | None = None
    truth: str | None = None
    realtime: bool = False
    video: bool = False


class Session:
    """It is the relay's sink."""

    def __init__(self, bag: Bag, settings: Settings, options: Options) -> None:
        self.bag, self.options = bag, options
        self.topics = choose_topics(bag, options.topics, [options.masks_from or "", options.truth or ""])
        self._truth = open_masks(bag, options.truth) if options.truth else None
        self._masks = open_masks(bag, options.masks_from) if options.masks_from else None
        pipeline = Pipeline(settings)
        detect: Callable[[ColourFrame], Detection] = self._given_mask
        self.backend = f"masks from {options.masks_from}"
        if not self._masks:
            detector = load_detector(settings)
            detect, self.backend = StreamDetector(detector), detector.engine.description
        self.clock = Clock()
        self.relay = Relay(pipeline, detect, self, Health(self.clock))
        self.findings, self.floor_plan = Findings(pipeline, self._truth is not None), FloorPlan()
        self.elapsed_s = 0.0
        self.interrupted = False
        self._mask: NDArray | None = None

    def run(
        self, out: Path, track: Callable[[Iterable[Record], int], Iterable[Record]] = lambda items, _: items
    ) -> None:
        """Set `interrupted` to end it early, with what has been read."""
        topics, started_s = set(self.topics.values()), time.perf_counter()
        player = Player(self.relay, self.clock, self._process, self._diagnose, self.options.realtime)
        with ExitStack() as stack:
            self._writer = stack.enter_context(BagWriter(out / "bag"))
            self._video = (
                stack.enter_context(OverlayVideo(out / "overlay.mp4")) if self.options.video else None
            )
            records = track(self.bag.records(topics), sum(self.bag.counts[topic] for topic in topics))
            readings = self._read(records)
            if not (self.options.realtime or self._masks):
                readings = detect_ahead(readings, self.topics["image"], self.relay.detect)
            for reading in readings:
                self._feed(player, reading)
            player.finish()
        self.elapsed_s = time.perf_counter() - started_s

    def wanted(self, topic: str) -> bool:
        return True

    def publish(self, topic: str, fields: Fields) -> None:
        self._writer.write("/" + topic.lstrip("/"), OUTPUTS[topic], self.clock.now_ns, fields)

    def _read(self, records: Iterable[Record]) -> Iterator[Reading]:
        for record in records:
            if self.interrupted:
                return
            try:
                yield Reading(record, self.bag.decode(record))
            except InputError as error:
                self.relay.health.mark("malformed")
                self.relay.health.report("undecodable", str(error))

    def _feed(self, player: Player, reading: Reading) -> None:
        record, message, detected = reading
        for role, topic in self.topics.items():
            if topic == record.topic:
                player.feed(role, message, record.logged_ns, detected)
                if role.startswith("/tf"):
                    self._writer.write(role, TF, self.clock.now_ns, writing.transforms(message))

    def _process(self, frame: Frame) -> None:
        key = frame.index, read_header(frame.message).stamp_ns, frame.logged_ns
        self._mask = self._masks.find(*key) if self._masks else None
        if self._masks and self._mask is None:
            self.relay.health.report(
                "no_given_mask", f"some frames have no mask on {self.options.masks_from}"
            )
        elif seen := self.relay.process_image(frame.message, frame.detected):
            self.findings.add_mirrors(self.relay.health.counts["resets"])
            self.findings.add_frame(seen, self._truth.find(*key) if self._truth else None, frame.arrived_s)
            if self._video:
                self._video.add(overlay(seen.colour.pixels, seen.detection.mask), frame.arrived_s)

    def _given_mask(self, colour: ColourFrame) -> Detection:
        assert self._mask is not None
        return Detection(self._mask.astype(np.float32), colour.pixels.shape[:2], 0.5)

    def _diagnose(self) -> None:
        problems = find_problems(self.relay)
        self.findings.add_problems(
            {key: item for key, item in problems.items() if key != "starting"}, self.clock.now_s
        )
        header = Header(self.clock.now_ns, "")
        self.publish(
            "/diagnostics",
            diagnostics(self.relay, header, "mirror_detector", problems, {"backend": self.backend}),
        )
        if sweep := latest_sweep(self.relay):
            self.floor_plan.add(*sweep)
