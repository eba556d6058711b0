"""Sums up a relay's state as a DiagnosticArray."""

from mirror_perception.geometry.frames import Header
from mirror_perception.messages.fields import Fields, header_fields
from mirror_perception.relay.health import Level, Problem
from mirror_perception.relay.pairing import MAX_SKEW_S
from mirror_perception.relay.relay import Relay

GRACE_S = 2.0  # for discovery
MAX_STAMP_OFFSET_S = 3.0
COUNTS = ("dropped", "malformed", "unmasked_depth", "late_transforms", "resets", "faults")


def check_clock(relay: Relay, now_ns: int) -> None:
    health, image = relay.health, relay.latest.get("image")
    offset_s = abs(now_ns / 1e9 - image.stamp_s) if image and health.is_live("image") else 0
    if not now_ns:
        health.report("no_clock", "use_sim_time is set, but nothing arrives on /clock")
    elif offset_s > MAX_STAMP_OFFSET_S:
        advice = "synchronise the clocks, or set use_sim_time for a bag"
        health.report("stamp_offset", f"image stamps are {offset_s:.0f} s off this node's clock; {advice}")


def find_problems(relay: Relay, idle: bool = False) -> dict[str, Problem]:
    """What went wrong lately, and what is missing now; worst first."""
    health, poses, latest = relay.health, relay.pipeline.poses, dict(relay.latest)
    problems = health.problems()

    def add(key: str, message: str, level: Level = Level.WARN) -> None:
        problems[key] = Problem(level, message, health.clock())

    if health.clock() - health.started_s < GRACE_S:
        if not health.counts["mask"]:
            add("starting", "waiting for the first frame")
    elif not health.is_live("image"):
        add("no_image", "no frames arrive on image", Level.ERROR)
    elif not idle and not health.is_live("mask"):
        add("no_masks", "frames arrive, but no masks come out", Level.ERROR)
    if health.is_live("image") and "image" in latest:
        if not health.is_live("depth"):
            add("no_depth", "no depth arrives, so masks are unverified and no walls are learned")
        elif (
            "depth" in latest
            and abs(skew_s := latest["depth"].stamp_s - latest["image"].stamp_s) > 2 * MAX_SKEW_S
        ):
            add(
                "skew",
                f"colour and depth stamps are {1000 * abs(skew_s):.0f} ms apart; such pairs are refused",
            )
    for topic in ("image", "scan"):
        if health.is_live(topic) and topic in latest and poses.odom_from(latest[topic]) is None:
            frames = f"{poses.odom_frame} to {latest[topic].frame or '(empty frame_id)'}"
            add(
                f"no_tf_{topic}",
                f"no TF from {frames} at its stamps, so known mirrors do not apply to {topic}",
            )
    if health.counts["scan"] and not health.is_live("scan"):
        add("no_scan", "scans have stopped")
    if relay.pipeline.mirrors.unplaced:
        add("no_map", f"no TF from {poses.map_frame} to {poses.odom_frame}, so mirrors_file is not in force")
    return dict(sorted(problems.items(), key=lambda item: -item[1].level))


def diagnostics(
    relay: Relay, header: Header, name: str, problems: dict[str, Problem], extra: dict[str, str]
) -> Fields:
    health = relay.health
    confirmed, tentative = relay.pipeline.mirrors.snapshot.by_state()
    values = {
        **extra,
        "rate_hz": f"{health.rate_hz('mask'):.1f}",
        **{f"{topic}_hz": f"{health.rate_hz(topic):.1f}" for topic in ("image", "depth", "scan")},
        "masks": health.counts["mask"],
        **{count: health.counts[count] for count in COUNTS},
        "confirmed_mirrors": len(confirmed),
        "tentative_mirrors": len(tentative),
        "missing_inputs": ", ".join(
            topic
            for topic in ("image", "camera_info", "depth", "depth_camera_info", "scan", "/tf")
            if not health.counts[topic]
        ),
    }
    status = {
        "level": int(max((problem.level for problem in problems.values()), default=Level.OK)),
        "name": name,
        "message": "; ".join(problem.message for problem in problems.values()) or "ok",
        "hardware_id": relay.latest.get("image", header).frame_id,
        "values": [{"key": key, "value": str(value)} for key, value in values.items()],
    }
    return {"header": header_fields(header), "status": [status]}
