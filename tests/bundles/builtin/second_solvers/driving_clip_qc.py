"""DQ-22, solved from its text and tool list alone."""

from datetime import date
from fractions import Fraction
from itertools import groupby

VULNERABLE = {"pedestrian", "cyclist"}
LEGIBLE_FROM = {"face": 24, "plate": 16}


def ending(disposition, first=None, last=None, defective=None):
    return {
        "disposition": disposition,
        "first_frame": first,
        "last_frame": last,
        "defective_tracks": defective,
    }


def calibrated(calibrations, recorded):
    """Section 6 and paragraph 10.2."""
    good_by_day = {
        (date.fromisoformat(c["performed_on"]) - recorded).days: c["error_centipixels"] <= 150
        for c in calibrations
    }
    governing = max((day for day in good_by_day if day <= 0), default=None)
    if governing is None or not good_by_day[governing]:
        return False
    if governing >= -90:
        return True
    following = min((day for day in good_by_day if day > 0), default=None)
    return following is not None and following <= 7 and good_by_day[following]


def disabling(fault, lighting):
    if fault["type"] == "sync_drift":
        return abs(fault["offset_ms"]) > 20
    if fault["type"] == "glare":
        return fault["coverage_pct"] >= (25 if lighting == "night" else 40)
    return fault["type"] == "frame_drop"


def find_keeper(clip, faults, misses):
    def cut(frame):
        exposed = Fraction(frame * 1000) / clip["fps"]
        return any(fault["start_ms"] <= exposed <= fault["end_ms"] for fault in faults) or any(
            miss["first_frame"] <= frame <= miss["last_frame"] for miss in misses
        )

    runs = [list(run) for is_cut, run in groupby(range(clip["frame_count"]), cut) if not is_cut]
    return max(runs, key=len, default=[])


def in_scope(track, keeper):
    frames = min(track["last_frame"], keeper[-1]) - max(track["first_frame"], keeper[0]) + 1
    return frames >= 5 and track["nearest_m"] <= (80 if track["class"] in VULNERABLE else 60)


def area(box):
    return max(0, box["right"] - box["left"]) * max(0, box["bottom"] - box["top"])


def overlap(one, other):
    shared = area(
        {edge: max(one[edge], other[edge]) for edge in ("left", "top")}
        | {edge: min(one[edge], other[edge]) for edge in ("right", "bottom")}
    )
    return Fraction(shared, area(one) + area(other) - shared)


def is_defective(track, audit):
    if audit["audited_class"] is None:
        return True
    classes = {track["class"], audit["audited_class"]}
    if len(classes) > 1 and classes != {"car", "van"}:
        return True
    return overlap(audit["vendor_box"], audit["audit_box"]) * 100 < (50 if audit["occluded_pct"] > 40 else 70)


def solve(task_input, call):
    clip = call("get_clip_manifest", clip_id=task_input["clip_id"])
    misses = call("get_redaction_misses", capture_id=clip["capture_id"])["misses"]
    legible = [miss for miss in misses if miss["height_px"] >= LEGIBLE_FROM[miss["subject"]]]
    if clip["zone"] == "school" and any(miss["subject"] == "face" for miss in legible):
        return ending("privacy_hold")

    calibrations = call("get_rig_calibrations", rig_id=clip["rig_id"])["calibrations"]
    if not calibrated(calibrations, date.fromisoformat(clip["recorded_on"])):
        return ending("recapture")

    faults = call("list_capture_faults", capture_id=clip["capture_id"])["faults"]
    keeper = find_keeper(clip, [fault for fault in faults if disabling(fault, clip["lighting"])], legible)
    if len(keeper) < 8 * clip["fps"]:
        return ending("recapture")

    defective, critical = 0, False
    for track in call("list_label_tracks", label_set_id=clip["label_set_id"])["tracks"]:
        if in_scope(track, keeper):
            audit = call("get_track_audit", track_id=track["track_id"])
            if is_defective(track, audit):
                defective += 1
                critical |= bool(VULNERABLE & {track["class"], audit["audited_class"]})

    if critical or defective >= 3:
        disposition = "relabel"
    elif defective:
        disposition = "spot_fix"
    else:
        disposition = "accept_trimmed" if len(keeper) < clip["frame_count"] else "accept"
    return ending(disposition, keeper[0], keeper[-1], defective)
