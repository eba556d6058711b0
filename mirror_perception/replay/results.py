"""The files that a replay leaves beside its bag."""

import base64
import json
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
import yaml
from numpy.typing import NDArray

from mirror_perception.files import replacing, write_image
from mirror_perception.geometry.keepout import KEEP_OUT, Keepout, keepout_grid
from mirror_perception.geometry.mirrors_file import save_mirrors
from mirror_perception.replay.session import Session

SUMMARY_VERSION = 1
FILES = ("bag", "summary.json", "mirrors.yaml", "keepout.yaml", "keepout.pgm", "report.html", "overlay.mp4")
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)


def mark_unfinished(out: Path) -> None:
    """Written first, so that even a killed run is marked."""
    _write_json(
        out, {"version": SUMMARY_VERSION, "partial": True, "partial_reasons": ["the replay did not finish"]}
    )


def write_results(session: Session, source: Path, out: Path) -> dict[str, Any]:
    pipeline = session.relay.pipeline
    frame, entries = pipeline.mirrors.entries()
    save_mirrors(out / "mirrors.yaml", frame, entries)
    _write_keepout(
        out, keepout_grid([entry.wall() for entry in entries], pipeline.settings.keepout_padding_m)
    )
    summary = _summary(session, source)
    with replacing(out / "report.html") as temporary:
        temporary.write_text(_report(session, summary), "utf-8")
    _write_json(out, summary)
    return summary


def _summary(session: Session, source: Path) -> dict[str, Any]:
    health, findings, mirrors = session.relay.health, session.findings, session.relay.pipeline.mirrors
    reasons = [*session.bag.damage, *(["the replay was interrupted"] if session.interrupted else [])]
    confirmed, tentative = mirrors.snapshot.by_state()
    return {
        "version": SUMMARY_VERSION,
        "bag": source.resolve().name,
        "partial": bool(reasons),
        "partial_reasons": reasons,
        "topics": session.topics,
        "backend": session.backend,
        "duration_s": round(session.clock.now_s, 3),
        "frames": findings.frames,
        "frames_with_mirror": findings.frames_with_mirror,
        **{count: health.counts[count] for count in ("dropped", "malformed", "faults")},
        "frames_per_second": findings.frames / session.elapsed_s,
        "confirmed_mirrors": len(confirmed),
        "tentative_mirrors": len(tentative),
        "refuted_candidates": len(findings.refuted),
        "latency_ms": {
            stage: dict(zip(("p50", "p95"), np.percentile(times, [50, 95]).round(2).tolist(), strict=True))
            for stage, times in health.timings_ms.items()
        },
        "problems": [vars(incident) for incident in findings.incidents.values()],
        "scores": findings.scores.summary() if findings.scores else None,
    }


def _report(session: Session, summary: dict[str, Any]) -> str:
    findings, snapshot = session.findings, session.relay.pipeline.mirrors.snapshot
    findings.add_mirrors(session.relay.health.counts["resets"])
    mirrors = [(item, item.portrait and _data_url(item.portrait.rgb)) for item in findings.mirrors.values()]
    return TEMPLATES.get_template("report.html.j2").render(
        summary=summary,
        maps=[_data_url(picture, ".png") for picture in session.floor_plan.pictures(snapshot.walls)],
        mirrors=mirrors,
        timeline=findings.timeline,
        worst=[(snap, _data_url(snap.rgb)) for snap in sorted(findings.worst, reverse=True)],
    )


def _data_url(rgb: NDArray, suffix: str = ".jpeg") -> str:
    encoded = cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()
    return f"data:image/{suffix[1:]};base64,{base64.b64encode(encoded).decode()}"


def _write_keepout(out: Path, keepout: Keepout) -> None:
    # map_server reads black as occupied, and mid-grey, between the two thresholds, as unknown.
    write_image(out / "keepout.pgm", np.where(keepout.cells[::-1] == KEEP_OUT, 0, 128).astype(np.uint8))
    description = {
        "image": "keepout.pgm",
        "mode": "trinary",
        "resolution": keepout.resolution_m,
        "origin": [*keepout.origin_m, 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.25,
    }
    with replacing(out / "keepout.yaml") as temporary:
        temporary.write_text(yaml.safe_dump(description, sort_keys=False))


def _write_json(out: Path, summary: dict[str, Any]) -> None:
    with replacing(out / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=2))
