"""The words from which distractor tools are made. `filler` gives each result field its form."""

TWISTS = {
    # A near-duplicate's suffix: why it is useless, which only its description says, and its result's fields.
    "v1": (
        "It works on the system that was retired at the last migration, which has no current records.",
        "matching_rows migrated_on",
    ),
    "direct": (
        "It works on the staff training copy, which has no real records.",
        "matching_rows copy_refreshed_on",
    ),
    "preview": (
        "It only rehearses the request to time it: no record is read or changed.",
        "rehearsal_id expected_ms",
    ),
    "summary": (
        "It reports how often all teams made this request last month, and does not carry it out.",
        "request_count median_ms",
    ),
    "info": (
        "It gives the edition of the form that this request uses, and does not carry it out.",
        "form_id form_version form_published_on",
    ),
    "quote": (
        "It prices the request for internal recharging, and does not carry it out.",
        "recharge_cents cost_centre_id",
    ),
    "draft": (
        "It saves the request as an unsent draft: no record is read or changed.",
        "draft_id draft_kept_days",
    ),
    "view": (
        "It gives the screen layout in which the answer would be shown, with none of the content.",
        "layout_id panel_count layout_version",
    ),
    "report": (
        "It orders a blank paper form for making this request by post, and does nothing else.",
        "print_job_id sheet_count",
    ),
    "details": (
        "It names the team that maintains this service, and does not carry the request out.",
        "maintainer_team_id runbook_version",
    ),
}

SYNONYMS = (
    ("get", "fetch", "read", "retrieve", "load"),
    ("list", "enumerate", "browse"),
    ("search", "find", "query", "lookup"),
    ("check", "verify", "validate", "confirm"),
    ("calculate", "compute", "determine", "derive"),
    ("analyze", "assess", "evaluate", "investigate"),
    ("create", "generate", "prepare"),
    ("run", "execute", "perform"),
    ("update", "amend", "modify"),
    ("submit", "post", "report", "send"),
)

DOMAINS = {
    # Words that show a procedure to be near the domain: {a topic: the fields of its result}.
    "shipment warehouse delivery carrier package consignment order stock inventory pallet": {
        "pallet pool balance": "pool_id pallets_on_loan_count",
        "forklift charging slot": "charger_id slot_minutes",
        "label printer queue": "printer_id queued_label_count",
        "carton recycling pickup": "pickup_id last_pickup_on",
        "yard lighting zone": "lighting_zone_id lamp_count",
        "driver lounge booking": "lounge_booking_id booked_minutes",
        "shelf signage template": "signage_id signage_version",
        "stretch wrap usage": "roll_count wrap_cost_cents",
    },
    "payment payout invoice bank refund merchant commission ledger price business": {
        "ledger export format": "export_format_id export_format_version",
        "invoice letterhead": "letterhead_id letterhead_version",
        "cost centre mapping": "cost_centre_id mapped_on",
        "postage recharge": "postage_cents envelope_count",
        "budget workbook": "workbook_id worksheet_count",
        "remittance print run": "print_run_id page_count",
        "bookkeeping seat licence": "seat_licence_id seat_count",
        "year end binder": "binder_id binder_shelf_id",
    },
    "customer ticket caller support email account service message seller": {
        "hold music playlist": "playlist_id playlist_minutes",
        "survey template": "survey_id question_count",
        "help article suggestion": "article_id article_read_count",
        "chat widget theme": "widget_theme_id widget_version",
        "agent headset assignment": "headset_id headset_issued_on",
        "signature banner": "banner_id banner_kb",
        "call centre seating": "desk_bank_id desk_count",
        "greeting script": "script_id script_version",
    },
    "patient clinic pharmacy prescription health insurance medical chart dose": {
        "waiting room display": "display_id slide_count",
        "visitor parking voucher": "voucher_id parking_minutes",
        "linen service round": "linen_round_id linen_bag_count",
        "leaflet print stock": "leaflet_id leaflet_count",
        "wayfinding map": "map_id map_version",
        "reception kiosk build": "kiosk_id kiosk_version",
        "cafeteria menu cycle": "menu_id menu_cycle_days",
        "volunteer rota": "rota_id volunteer_count",
    },
    "video content post clip frame moderation reviewer annotation camera media": {
        "thumbnail sprite sheet": "sprite_id sprite_kb",
        "player skin": "skin_id skin_version",
        "transcode farm usage": "farm_job_id cpu_minutes",
        "subtitle font pack": "font_pack_id glyph_count",
        "editor shortcut profile": "shortcut_profile_id shortcut_count",
        "cold storage bill": "storage_cents billed_on",
        "watermark template": "watermark_id watermark_version",
        "screening room booking": "room_id booked_minutes",
    },
    "aircraft flight vehicle maintenance inspection component equipment repair defect": {
        "hangar heating schedule": "heating_plan_id heating_minutes",
        "livery artwork": "artwork_id artwork_version",
        "crew shuttle booking": "shuttle_id shuttle_seat_count",
        "workwear laundry batch": "laundry_batch_id garment_count",
        "toolbox locker assignment": "locker_id locker_assigned_on",
        "magazine restock": "restock_id magazine_count",
        "workshop cleaning rota": "rota_id cleaning_minutes",
        "manual binder order": "binder_order_id binder_count",
    },
    "referral campaign affiliate traffic click partner promotion reward advertiser": {
        "banner artwork set": "artwork_set_id artwork_count",
        "newsletter layout": "newsletter_id newsletter_version",
        "brand colour palette": "palette_id swatch_count",
        "webinar calendar": "webinar_id webinar_minutes",
        "merchandise sample kit": "kit_id kit_cost_cents",
        "landing page font": "font_id font_kb",
        "press kit download": "press_kit_id download_count",
        "trade show stand": "stand_id stand_cost_cents",
    },
    "compliance hazard safety registry audit licence permit sanction regulation laboratory": {
        "poster reprint order": "reprint_id poster_count",
        "filing cabinet location": "cabinet_id drawer_id",
        "seminar enrolment": "seminar_id seminar_minutes",
        "journal subscription": "subscription_id subscription_cents",
        "shredding collection": "collection_id sack_count",
        "glossary edition": "glossary_id glossary_version",
        "translation word tally": "translation_job_id word_count",
        "rubber stamp order": "stamp_order_id stamp_count",
    },
    "employee staff manager office request approval team application": {
        "meeting room usage": "room_id meeting_count",
        "stationery allowance": "stationery_cents stationery_order_count",
        "intranet page owner": "page_id page_owner_id",
        "desk plant service": "plant_round_id plant_count",
        "dashboard colour scheme": "scheme_id scheme_version",
        "printer toner level": "printer_id toner_percent",
        "mailroom pigeonhole": "pigeonhole_id mail_round_id",
        "slide deck template": "deck_id slide_count",
    },
}
