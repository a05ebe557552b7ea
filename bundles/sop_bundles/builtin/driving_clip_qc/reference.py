"""Follows DQ-22 from the input and six of the tools. Comments give the section."""

from collections.abc import Mapping
from datetime import date
from itertools import groupby
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

VULNERABLE = ("pedestrian", "cyclist")
LEGIBLE_PX = {"face": 24, "plate": 16}
BLANK = dict.fromkeys(("first_frame", "last_frame", "defective_tracks"))


def solve(task_input: Row, call: CallTool) -> Row:
    clip = call("get_clip_manifest", clip_id=task_input["clip_id"])
    misses = call("get_redaction_misses", capture_id=clip["capture_id"])["misses"]
    legible = [miss for miss in misses if miss["height_px"] >= LEGIBLE_PX[miss["subject"]]]
    if clip["zone"] == "school" and any(miss["subject"] == "face" for miss in legible):  # 10.1
        return {"disposition": "privacy_hold", **BLANK}
    if not _calibrated(clip, call):
        return {"disposition": "recapture", **BLANK}
    keeper = _keeper(clip, legible, call)
    if len(keeper) < 8 * clip["fps"]:  # 7.4
        return {"disposition": "recapture", **BLANK}

    defective = []
    for track in call("list_label_tracks", label_set_id=clip["label_set_id"])["tracks"]:
        inside = [frame for frame in keeper if track["first_frame"] <= frame <= track["last_frame"]]
        if len(inside) >= 5 and track["nearest_m"] <= (80 if track["class"] in VULNERABLE else 60):
            audit = call("get_track_audit", track_id=track["track_id"])
            if _defective(track, audit):
                defective.append((track["class"], audit["audited_class"]))
    if len(defective) >= 3 or any(name in VULNERABLE for classes in defective for name in classes):
        disposition = "relabel"
    elif defective:
        disposition = "spot_fix"
    else:
        disposition = "accept" if len(keeper) == clip["frame_count"] else "accept_trimmed"
    return {
        "disposition": disposition,
        "first_frame": min(keeper),
        "last_frame": max(keeper),
        "defective_tracks": len(defective),
    }


def _calibrated(clip: Row, call: CallTool) -> bool:
    """Section 6, with 10.2."""
    recorded = date.fromisoformat(clip["recorded_on"])
    passed = {
        date.fromisoformat(entry["performed_on"]): entry["error_centipixels"] <= 150
        for entry in call("get_rig_calibrations", rig_id=clip["rig_id"])["calibrations"]
    }
    governing = max((day for day in passed if day <= recorded), default=None)
    if governing is None or not passed[governing]:
        return False
    if (recorded - governing).days <= 90:
        return True
    following = min((day for day in passed if day > governing), default=None)
    return following is not None and (following - recorded).days <= 7 and passed[following]


def _keeper(clip: Row, legible: list[Row], call: CallTool) -> list[int]:
    faults = call("list_capture_faults", capture_id=clip["capture_id"])["faults"]
    disabling = [fault for fault in faults if _disabling(fault, clip["lighting"])]
    fps = clip["fps"]

    def cut(frame: int) -> bool:
        faulty = any(fault["start_ms"] * fps <= frame * 1000 <= fault["end_ms"] * fps for fault in disabling)
        return faulty or any(miss["first_frame"] <= frame <= miss["last_frame"] for miss in legible)

    runs = [list(frames) for is_cut, frames in groupby(range(clip["frame_count"]), cut) if not is_cut]
    return max(runs, key=len, default=[])  # 7.3: max keeps the first of equals


def _disabling(fault: Row, lighting: str) -> bool:
    if fault["type"] == "sync_drift":
        return bool(abs(fault["offset_ms"]) > 20)
    if fault["type"] == "glare":
        return bool(fault["coverage_pct"] >= (25 if lighting == "night" else 40))  # 10.3
    return bool(fault["type"] == "frame_drop")


def _defective(track: Row, audit: Row) -> bool:
    """8.3, with 10.5 and 10.6. A ghost has no class, so it fails the first test."""
    labelled, audited = track["class"], audit["audited_class"]
    if labelled != audited and {labelled, audited} != {"car", "van"}:
        return True
    ours, theirs = audit["audit_box"], audit["vendor_box"]
    shared = _area(ours, theirs)
    union = _area(ours) + _area(theirs) - shared
    return shared * 100 < union * (50 if audit["occluded_pct"] > 40 else 70)


def _area(*boxes: Row) -> int:
    """The area that lies inside all of the boxes."""
    columns = range(max(box["left"] for box in boxes), min(box["right"] for box in boxes))
    rows = range(max(box["top"] for box in boxes), min(box["bottom"] for box in boxes))
    return len(columns) * len(rows)
