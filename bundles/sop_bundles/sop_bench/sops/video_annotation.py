"""video_annotation: a video is annotated if it passes six stages. Twenty more tools are stubs.

Repaired: objects and formats fit the schemas, and a blank object is accepted.

The reference stops at the first stage that fails, and assumes:
- A scene is urban, light is daylight and a camera faces forward unless its words say otherwise.
- Detection must name the ground-truth object.
- Outputs must be JSON and binary masks.
"""

import re
from collections.abc import Iterator

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, columns, lookup
from sop_bundles.sop_bench.shorthand import dropping, in_order, steps, types

_KEY = "video_id"
_PATHS = "segmentation_output_path object_detection_output_path"
_PREDICTIONS = "predicted_object predicted_iou"
_NOT_URBAN = r"\b(highway|freeway|motorway|expressway|interstate|rural|country)"
_NOT_DAYLIGHT = r"\b(night|dark|black|dim|dusk|twilight|moon|star|lamp|led|artificial)"
_NOT_FORWARD = r"\b(side|rear|rev|back|trunk|bird|overhead)"
_STUBS = (
    "calibrateCameraSensors synchronizeLidarTimestamp generateDepthMap validateWeatherConditions "
    "optimizeFrameRate enhanceLowLightFootage trackObjectMotion validateCameraIntrinsics "
    "processNightTimeFootage analyzeCameraStability validateSceneContext adjustBitDepth validateChannelCount "
    "processHighResolution validateOutputFormat checkProcessingStatus validateTemporalConsistency "
    "checkSpatialAccuracy validateAnnotatorScores optimizeTrackingSettings"
)


def _lidar(row: Row) -> Row:
    names = (
        "video_id lidar_point_cloud_path time_offset camera_intrinsics_available lidar_transform_available"
    )
    # SOP-Bench's tool gives whole metres.
    return {**columns(names)(row), "object_distance": int(row["object_distance"])}


def _stages(facts: Facts) -> Iterator[bool]:
    """Whether each stage passes. Its tool is asked only when its turn comes."""
    facts.learn("validateVideoFormat")
    yield (
        facts["format"] in ("HEVC", "H.264")
        and facts["resolution_width"] >= 1920
        and facts["resolution_height"] >= 1080
        and 24 <= facts["frame_rate"] <= 60
        and facts["bit_depth"] in (8, 10)
        and facts["channel_count"] >= 3
        and not re.search(_NOT_URBAN, facts["scene_type"].lower())
        and not re.search(_NOT_DAYLIGHT, facts["lighting_conditions"].lower())
        and not re.search(_NOT_FORWARD, facts["camera_position"].lower())
    )
    facts.learn("validateLidarData")
    yield (
        facts["lidar_point_cloud_path"].endswith(".pcd")
        and abs(facts["time_offset"]) <= 1
        and 0.5 <= facts["object_distance"] <= 150
        and facts["camera_intrinsics_available"]
        and facts["lidar_transform_available"]
    )
    facts.learn("performObjectDetection")
    yield (
        facts["confidence_threshold_object_detection"] > 0.85
        and facts["predicted_object"] == facts["ground_truth_object"]
        and facts["tracking_enabled"]
        and facts["output_format_object_detection"] == "json"
    )
    facts.learn("executeSegmentation")
    yield (
        facts["segmentation_type"] == "instance"
        and facts["predicted_iou"] >= 0.75
        and facts["temporal_smoothing"]
        and facts["output_format_segmentation"] == "binary"
    )
    facts.learn("runAutomatedQC")
    yield facts["spatial_accuracy_score"] >= 0.85 and facts["temporal_consistency_score"] > 0.8
    facts.learn("performHumanValidation")
    yield facts["min_reviewers"] >= 2 and facts["inter_annotator_score"] >= 0.75


_VIDEO = (
    "video_id video_path format resolution_width resolution_height frame_rate bit_depth channel_count "
    "scene_type weather lighting_conditions camera_position"
)
_DETECTION = (
    "video_id ground_truth_object confidence_threshold_object_detection tracking_enabled predicted_object "
    "object_detection_output_path output_format_object_detection"
)
_SEGMENTATION = (
    "video_id segmentation_type temporal_smoothing predicted_iou segmentation_output_path "
    "output_format_segmentation"
)
_TOOLS = {
    "validateVideoFormat": lookup(_KEY, _VIDEO),
    "validateLidarData": lookup(_KEY, _lidar, match="video_path"),
    "performObjectDetection": lookup(_KEY, _DETECTION, match="video_path"),
    "executeSegmentation": lookup(
        _KEY,
        _SEGMENTATION,
        match="object_detection_output_path",
        needs="predicted_object output_format_object_detection",
    ),
    "runAutomatedQC": lookup(
        _KEY,
        "video_id temporal_consistency_score spatial_accuracy_score",
        match=f"video_path {_PATHS}",
        needs=_PREDICTIONS,
    ),
    "performHumanValidation": lookup(
        _KEY, "video_id inter_annotator_score min_reviewers", match=_PATHS, needs=_PREDICTIONS
    ),
}

OVERLAY = Overlay(
    known_by="video_id lidar_point_cloud_path inter_annotator_score",
    digests="6f4806b7abfe619e 15529e8ad4eacdc2 0fca5a0e5e66c989",
    description="Decide whether a driving video passes every stage of annotation.",
    input_columns=_KEY,
    column_types=types(
        integer="resolution_width resolution_height bit_depth channel_count min_reviewers",
        number="frame_rate object_distance time_offset confidence_threshold_object_detection "
        "predicted_iou temporal_consistency_score spatial_accuracy_score inter_annotator_score",
        boolean="camera_intrinsics_available lidar_transform_available tracking_enabled temporal_smoothing",
    ),
    decision={"final status": {"type": "boolean", "description": "Whether the video is annotated."}},
    distractors=_STUBS,
    required=steps("validateVideoFormat", _KEY)
    + steps(" ".join(list(_TOOLS)[1:]), _KEY, when={"final status": True}),
    order=in_order(" ".join(_TOOLS)),
    toolspecs=dropping(
        {
            "runAutomatedQC.predicted_object": "enum",
            "executeSegmentation.output_format_object_detection": "enum",
            "object_detection_output_path": "pattern",
        }
    ),
    tools=_TOOLS,
    solve=lambda facts: {"final_status": all(_stages(facts))},
)
