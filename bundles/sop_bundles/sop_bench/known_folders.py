"""The SOP-Bench folders that have overlays, as they are at the audited commit."""

from typing import NamedTuple

AUDITED_FILES = ("sop.txt", "toolspecs.json", "test_set_with_outputs.csv")


class Folder(NamedTuple):
    columns: str
    """Columns that tell SOP-Bench's folder from a user's own of the same name."""
    digests: str
    """The `file_digest` of each of AUDITED_FILES."""


FOLDERS = {
    "aircraft_inspection": Folder(
        "aircraft_id installed_component_serial_number cross_check_reporting_response",
        "83e22b9604827ba0 12ae40830defdbe5 20646ee23b8c09a9",
    ),
    "content_flagging": Folder(
        "content_id Captcha_tries content_severity_index",
        "472bd3613f3bae66 b3c7b070c9d61192 f87bf1450f35f711",
    ),
    "customer_service": Folder(
        "account_id service_metrics_post_troubleshooting final_resolution_status",
        "cadf1ea145a27efc a1a9321956878961 675ae521af8ff350",
    ),
    "dangerous_goods": Folder(
        "product_id sds_label_score handling_and_storage_guidelines",
        "4fa1c29f031a8067 6f8a65d80aa582a3 f7a40880d717bbdf",
    ),
    "email_intent": Folder(
        "email_id listing_status_details seller_intent",
        "25c56950dc6127a5 16f43c6b33d1e0ec 982b2d241a7e1ed6",
    ),
    "know_your_business": Folder(
        "business_id ubo_list sanction_check_status",
        "3c086285f9657657 937bc3c9cb8954fc 149544ac0468a496",
    ),
    "order_fulfillment": Folder(
        "order_id quantity_requested destination_zip expected_output",
        "8f050a5626f9fdcf f04d96eed6e72212 57ddf5fe11c79457",
    ),
    "patient_intake": Folder(
        "patient_id prescription_insurance_validation life_style_risk_level",
        "b5b45e864da06fef 4593535221fe7815 07588389201e02a4",
    ),
    "referral_abuse_detection_v1": Folder(
        "account_id login_geographic_consistency enforcement_action",
        "6a74960069a8fbce 4249a2300e19b17a ff70ec7de0188a07",
    ),
    "referral_abuse_detection_v2": Folder(
        "account_id registration_burst_detected final_decision",
        "3fe50a576532071e 0f48801f7bf1614b 7a3f3b4d9d0a65d0",
    ),
    "traffic_spoofing_detection": Folder(
        "partner_id unattributed_clicks source_verification_result",
        "619fdd5e545e1f07 9608918277de9fc9 cb8605a66e5b4e45",
    ),
    "video_annotation": Folder(
        "video_id lidar_point_cloud_path inter_annotator_score",
        "6f4806b7abfe619e 15529e8ad4eacdc2 0fca5a0e5e66c989",
    ),
    "video_classification": Folder(
        "video_id initial_reviewer_id content_warning_applied",
        "d34a2f49e1ffef61 461d57794228a15e 9b11d310423660f4",
    ),
    "warehouse_package_inspection": Folder(
        "po_number received_product_bar_code charge_back_amt",
        "95d636c7b226af57 8a94b979de9aa4c5 aaa6cc652400f1ba",
    ),
}
