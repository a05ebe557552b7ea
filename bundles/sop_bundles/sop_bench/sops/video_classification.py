"""video_classification: validate an upload, have it reviewed, and perhaps moderated.

The text names an escalation threshold and an action matrix and gives neither. The reference assumes:
- A video that fails validation is removed.
- A video is escalated when its recorded findings get a moderator.
- An escalated video is removed and any other is allowed. The moderator's free-text notes are not read.

Five of its tools are stubs. The reference never restricts by age.
"""

import ast
import re

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import choices, types

_KEY = "video_id"
_STUBS = "detectHateSpeech assessAgeRating detectExplicitContent generateContentWarnings checkUserHistory"


def _is_valid(video: Row) -> bool:
    codec = re.sub(r"[^a-z0-9]", "", (video["format"] or "").lower())
    return codec in ("mp4", "hevc", "h264") and min(map(int, video["resolution"].split("x"))) >= 720


def _decide(facts: Facts) -> str:
    facts.learn("validateVideo")
    if not _is_valid(facts):
        return "Remove"
    facts.learn("assignReviewer getReview")
    if not ast.literal_eval(facts["detected_categories"]):
        return "Allow"
    facts.learn("submitContentModeration")
    if not facts["moderator_id"]:
        return "Allow"
    facts.ask("implementModeration")
    return "Remove"


OVERLAY = Overlay(
    known_by="video_id initial_reviewer_id content_warning_applied",
    digests="d34a2f49e1ffef61 461d57794228a15e 9b11d310423660f4",
    description="Review an uploaded video, then allow, restrict or remove it.",
    input_columns="video_id video_path",
    column_types=types(
        text="metadata_tags detected_categories confidence_scores",
        integer="duration_seconds",
        number="frame_rate",
    ),
    decision={"final_decision": choices("Remove", "Warning", "Allow", "Age Restrict")},
    distractors=_STUBS,
    tools={
        "validateVideo": lookup(
            _KEY,
            "video_id format duration_seconds frame_rate resolution region video_language uploader_id "
            "uploader_history upload_timestamp metadata_tags",
            match="video_path",
        ),
        "assignReviewer": lookup(_KEY, "video_id initial_reviewer_id", needs="video_language region"),
        "getReview": lookup(
            _KEY,
            "video_id initial_reviewer_id detected_categories confidence_scores",
            match="initial_reviewer_id",
        ),
        "submitContentModeration": lookup(_KEY, "video_id moderator_id", match="initial_reviewer_id"),
        "implementModeration": lookup(_KEY, "video_id moderation_notes", match="moderator_id"),
    },
    solve=lambda facts: {"final_decision": _decide(facts)},
)
