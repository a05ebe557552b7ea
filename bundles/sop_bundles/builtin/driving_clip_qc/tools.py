"""The data platform's 26 tools.

The procedure needs six. The others, listed as `distractors` in metadata.json, check the same ids and draw
their results from the id alone, so they are stable and say nothing about the answer.
"""

from collections.abc import Callable, Sequence
from random import Random

from sop_bundles import ToolError
from sop_bundles.builtin.common import Calls, Reply, Row, columns, record

CLIP, RIG, CAPTURE, LABELS, TRACK = "clip_id", "rig_id", "capture_id", "label_set_id", "track_id"
SOURCES = {CLIP: "the task's input", TRACK: "the label set's tracks"}
Tool = Callable[..., Row]


def _tool(name: str, reply: Reply) -> Tool:
    """A tool that checks its argument `name`, and gives `reply` of the task with that id in it."""

    def tool(task: Row, calls: Calls, /, **arguments: str) -> Row:
        value = arguments[name]
        if value not in (task["audits"] if name == TRACK else [task[name]]):
            source = SOURCES.get(name, "the clip's manifest")
            raise ToolError(f"Unknown {name} {value!r}. Take it from {source}.")
        return reply({**task, name: value})

    return tool


get_clip_manifest = _tool(CLIP, record("manifest", ids=[RIG, CAPTURE, LABELS]))
get_redaction_misses = _tool(CAPTURE, columns("misses"))
get_rig_calibrations = _tool(RIG, columns("calibrations"))
list_capture_faults = _tool(CAPTURE, columns("faults"))
list_label_tracks = _tool(LABELS, columns("tracks"))
get_track_audit = _tool(TRACK, lambda task: task["audits"][task[TRACK]])


def _drawn(name: str, topic: str, **choices: Sequence[object]) -> Tool:
    """A distractor that gives each field one of its choices."""

    def reply(task: Row) -> Row:
        rng = Random(f"{topic}:{task[name]}")
        return {field: rng.choice(values) for field, values in choices.items()}

    return _tool(name, reply)


def _listed(name: str, topic: str, items: Callable[[Random], list[Row]]) -> Tool:
    """A distractor that gives a list."""
    return _tool(name, lambda task: {topic: items(Random(f"{topic}:{task[name]}"))})


def _numbered(prefix: str, first: int, last: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(first, last + 1)]


def _collections(rng: Random) -> list[Row]:
    names = rng.sample(["lane_changes", "junctions", "roadworks", "parking"], 2)
    return [{"name": name, "requested_clips": rng.randrange(500, 9000, 500)} for name in names]


def _exports(rng: Random) -> list[Row]:
    names = rng.sample(["json", "parquet", "protobuf"], 2)
    return [{"format": name, "size_kb": rng.randint(40, 900)} for name in names]


def _services(rng: Random) -> list[Row]:
    jobs = rng.sample(["tyres", "brakes", "battery", "oil"], 2)
    return [{"job": job, "odometer_km": rng.randint(5000, 90_000)} for job in jobs]


def _edits(rng: Random) -> list[Row]:
    return [
        {"operation": rng.choice(["resize", "move", "extend"]), "seconds_spent": rng.randint(3, 90)}
        for _ in range(rng.randint(1, 3))
    ]


def _upload_faults(rng: Random) -> list[Row]:
    return [
        {"type": rng.choice(["timeout", "connection_reset"]), "chunk": chunk, "retries": rng.randint(1, 4)}
        for chunk in sorted(rng.sample(range(40), rng.randint(0, 2)))
    ]


list_clip_collections = _listed(CLIP, "collections", _collections)
list_label_exports = _listed(LABELS, "exports", _exports)
list_rig_services = _listed(RIG, "services", _services)
list_track_edits = _listed(TRACK, "edits", _edits)
list_upload_faults = _listed(CAPTURE, "faults", _upload_faults)
get_calibration_target = _drawn(
    RIG, "target", pattern=["checkerboard", "circle_grid"], square_mm=[40, 60, 80], workshop_bay=range(1, 7)
)
get_capture_encoding = _drawn(
    CAPTURE,
    "encoding",
    codec=["h264", "h265", "av1"],
    bitrate_kbps=range(8000, 24_000, 500),
    width_px=[1920],
    height_px=[1200],
)
get_clip_storage = _drawn(
    CLIP, "storage", tier=["hot", "warm", "cold"], size_mb=range(20, 141), replicas=[2, 3]
)
get_clip_weather = _drawn(
    CLIP, "weather", temperature_c=range(2, 28), wind_kph=range(46), road_surface=["dry", "damp", "wet"]
)
get_exposure_profile = _drawn(
    CAPTURE,
    "profile",
    shutter_us=range(500, 9000, 250),
    gain_db=range(19),
    metering=["centre", "matrix", "road"],
)
get_label_effort = _drawn(
    LABELS, "effort", minutes_billed=range(25, 191), passes=[1, 2, 3], editor_version=_numbered("6.", 0, 9)
)
get_label_schema = _drawn(
    LABELS,
    "schema",
    schema_version=_numbered("3.", 0, 4),
    interpolation=["linear", "spline"],
    keyframe_interval=[2, 5, 10],
)
get_lidar_density = _drawn(
    CAPTURE,
    "density",
    beams=[32, 64, 128],
    points_per_sweep=range(55_000, 240_001),
    ground_return_pct=range(25, 61),
)
get_redaction_settings = _drawn(
    CAPTURE,
    "settings",
    method=["gaussian", "mosaic"],
    kernel_px=[21, 31, 41],
    margin_px=range(2, 9),
    detector_version=_numbered("2.", 0, 7),
)
get_rig_firmware = _drawn(
    RIG,
    "firmware",
    camera_version=_numbered("4.", 0, 12),
    logger_version=_numbered("1.", 10, 30),
    channel=["stable", "preview"],
)
get_rig_mounting = _drawn(
    RIG,
    "mounting",
    position=["roof", "windscreen"],
    height_mm=range(1350, 1901),
    field_of_view_deg=[60, 90, 120],
)
get_route_summary = _drawn(
    CLIP, "summary", route_code=_numbered("R-", 100, 999), length_km=range(6, 81), junctions=range(4, 91)
)
get_track_motion = _drawn(
    TRACK,
    "motion",
    direction=["leftward", "rightward", "approaching", "receding"],
    mean_px_per_frame=range(1, 15),
)
get_track_prelabel = _drawn(
    TRACK, "prelabel", model_version=_numbered("det-", 11, 19), confidence_pct=range(45, 100)
)
get_vehicle_dynamics = _drawn(
    CAPTURE, "dynamics", mean_speed_kph=range(15, 51), peak_yaw_deg_s=range(23), brake_applications=range(5)
)
