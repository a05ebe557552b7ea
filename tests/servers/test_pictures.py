"""Pictures reach the agent as image content, and the store keeps each once."""

import base64
import io
import json

import pytest
from mcp import Client
from PIL import Image

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from tests.servers.support import hosted, raw_call, write_claims

pytestmark = pytest.mark.anyio

COLOURS = ("red", "green", "blue")


def png(colour):
    data = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(data, "PNG")
    return data.getvalue()


@pytest.fixture
def photos(tmp_path):
    """The input is red, the SOP's figure is green, and the look-up's picture is blue."""
    folder = write_claims(tmp_path / "photos")
    for colour in COLOURS:
        (folder / f"{colour}.png").write_bytes(png(colour))
    (folder / "sop.txt").unlink()
    (folder / "sop.md").write_text("Compare with the figure.\n\n![Figure 1](green.png)\n", encoding="utf-8")
    rows = "claim,photo,scan,verdict\nC0,red.png,blue.png,valid\n"
    (folder / "test_set.csv").write_text(rows, encoding="utf-8")
    metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8")) | {
        "input_columns": ["claim", "photo"],
        "column_types": {"photo": "file", "scan": "file"},
        "lookups": {"get_claim": {"key": "claim", "columns": ["scan"]}},
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    return folder


async def shown(client, tool, **arguments):
    text, *images = (await client.call_tool(tool, arguments)).content
    assert {image.mime_type for image in images} == {"image/png"}
    return json.loads(text.text), [base64.b64decode(image.data) for image in images]


async def test_pictures_follow_the_json_and_are_kept_by_digest(photos, store):
    with hosted(store, photos) as server:
        async with Client(server.sop_url("photos")) as client:
            task, images = await shown(client, "start_task")
            assert images == [png("red"), png("green")]
            assert task["pictures"][0] == task["input"]["photo"] and task["pictures"][1] in task["sop"]
            result, images = await shown(client, "get_claim", sop_episode=task["sop_episode"], claim="C0")
            assert images == [png("blue")]
    (episode,) = store.episodes("r")
    kept = [*episode.pictures, *store.plans("r")[0].procedure.pictures, *episode.calls[0].pictures]
    assert [store.picture(one.digest) for one in kept] == [("image/png", png(colour)) for colour in COLOURS]
    assert episode.calls[0].result == result == {"scan": kept[2].name}


async def test_a_withheld_sop_keeps_its_figures_back(photos, store):
    with hosted(store, photos, withhold_sop=True) as server:
        async with Client(server.sop_url("photos")) as client:
            assert (await shown(client, "start_task"))[1] == [png("red")]


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_a_picture_that_is_gone_loses_the_episode(photos, store, colour):
    with hosted(store, photos) as server:
        url = server.sop_url("photos")
        (photos / f"{colour}.png").unlink()
        reply = raw_call(url, "start_task")
        if colour == "blue":
            reply = raw_call(url, "get_claim", sop_episode=reply["sop_episode"], claim="C0")
    assert "does not count against you" in reply["error"]
    assert next(store.episodes("r")).status == "lost"


def test_a_reference_program_reads_only_the_pictures_that_it_was_sent(photos):
    bundle = load_bundle(photos)
    (task,) = bundle.tasks

    def looking(given, call):
        seen = call.picture(given["photo"]), call.picture(call("get_claim", claim="C0")["scan"])
        return {"verdict": "valid" if seen == (png("red"), png("blue")) else "invalid"}

    assert run_reference(bundle, task, looking).decision == {"verdict": "valid"}
    peeking = run_reference(bundle, task, lambda given, call: call.picture(task.row["scan"]))
    assert "has been sent" in peeking.error
