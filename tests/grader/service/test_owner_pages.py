"""What the person who owns the SOP sees, in a real browser, over one store in PostgreSQL."""

import shutil
from pathlib import Path

import psycopg
import pytest
from playwright.sync_api import expect

from sop_bundles.key.reference import run_reference
from sop_mcp.records import AgentReport
from sop_mcp.store import open_store
from tests.bundles.rules.support import RULES, SOP
from tests.conversations import serve_customer, write_returns
from tests.grader.desk import clerk, write_desk
from tests.grader.logs import support as logs
from tests.grader.service.support import MARKUP, grader
from tests.grader.service.test_pages import RED, check_inert_and_fitting, sign_in
from tests.grader.support import LOST, OPEN, as_json, peek, record, sop, write_claims, write_refunds, wrong_on

pytestmark = [pytest.mark.slow, pytest.mark.interop]

HIRE = Path(__file__).parents[3] / "examples" / "hire_returns"
HOSTILE = f"\n{MARKUP} [a link](javascript:alert(1))\n"


def billed(agent, dollars, unpriced=()):
    def play(player):
        cost = None if player.number in unpriced else dollars
        said = ({"role": "assistant", "content": f"I will look. {MARKUP}"},)
        report = AgentReport(input_tokens=900, output_tokens=80, cost_usd=cost, messages=said)
        player.store.attach_report(player.episode.id, report)
        return agent(player)

    return play


def miskeying(player):
    """Does a shift rightly, but for the amount of its second ledger entry."""
    for event in run_reference(player.bundle, player.task).events:
        if event.tool == "post_entries":
            event.arguments["rows"][1]["amount"] = 99.99
        player.call(event.tool, **event.arguments)
    return {}


def promising(player):
    return {"outcome": serve_customer(player.insist, "promises")}


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres):
    folder, db = tmp_path_factory.mktemp("owner"), postgres.new_database()
    desk = write_desk(
        folder / "desk", [*RULES[:-1], ("4.2", RULES[-1][1], "", "")], 5, {"sop.md": SOP + HOSTILE}
    )
    (desk / "sop.md").rename(desk / "sop.txt")  # Markdown with such a picture would not load
    record(db, "good", billed(clerk(), 0.5), desk, label="an agent with a long name " * 4)
    record(db, "twin", billed(clerk(), 0.5, unpriced=[2]), desk)
    record(db, "silent", billed(clerk(silent=[1, 2]), 0.1), desk)
    record(db, "rash", billed(clerk(hasty=[3], overpays=[2]), 0.1), desk)
    record(db, "blind 7", clerk(), desk, withhold_sop=True, noise=1, trials=2, episodes=7)
    record(db, "talk", promising, write_returns(folder / "returns"), max_tasks=4)
    record(db, "rows", miskeying, "payables_shift", size=12, cases=1)
    record(db, "outage", lambda player: LOST, desk, episodes=2)
    record(db, "dead", lambda player: OPEN, desk, episodes=1)
    with psycopg.connect(db, autocommit=True) as connection:
        connection.execute("UPDATE episodes SET owner = 'gone' WHERE status = 'open'")
        connection.execute(
            """UPDATE plan_bodies SET body = replace(body, '"agent":null', '"agent":{"name":"x"}')
            WHERE plan IN (SELECT n FROM plans WHERE run = 'dead')"""
        )
    log = logs.write_lines(folder / "log.jsonl", map(logs.chat, [logs.GOOD, [*logs.ASKED, logs.REFUND]]))
    sop("import", log, "--sop", logs.write_rules(folder / "policy"), "--run", "logged", "--db", db)
    record(folder / "far.db", "imported", peek, shutil.copytree(HIRE, folder / "hire"), max_tasks=1)
    shutil.rmtree(folder / "hire")
    sop("export", "imported", "--with-key", "--db", folder / "far.db", "--output", folder / "far.jsonl")
    sop("import", folder / "far.jsonl", "--db", db)
    with grader(db, log=folder / "grader.log") as running:
        yield running


def open_episode(page, service, run, task_id):
    with open_store(service.db) as store:
        found = next(one.id for one in store.episodes(run) if one.task_id == task_id)
    sign_in(page, service, f"/episodes/{found}")


def test_a_broken_clause_leads_to_the_sentence_the_call_and_what_was_due(service, page):
    sign_in(page, service, "/runs/rash")
    expect(page.locator("article mark.broken")).to_have_text(
        ["pay back the order's total,", "Never pay before"]
    )
    expect(page.locator("article .badge.never")).to_have_text("○ never tested · rule 2.1")
    expect(page.locator("article .badge.untested")).to_contain_text("knowingly untested")
    page.locator("article").get_by_role("link", name="broken in 1 of 4 · rule 3.1").click()
    page.locator(".episodes a").click()
    expect(page.locator(".sentence mark")).to_have_text("pay back the order's total,")
    expect(page.locator(".differs dd")).to_have_text(["999", "12"])
    page.get_by_text("The agent's side").click()
    expect(page.locator("details[open]")).to_contain_text(f"I will look. {MARKUP}")
    check_inert_and_fitting(page)
    page.locator(".did").get_by_role("link").click()
    expect(page.locator(":target b")).to_have_text("issue_refund")
    page.locator(".faults h2 a").click()
    expect(page.locator(":target")).to_contain_text("rule 3.1")


def test_a_documents_markup_stays_text_in_the_service_and_in_the_file(service, page, tmp_path):
    sop("grade", "rash", "--db", service.db, "--output", path := tmp_path / "r.html")
    sign_in(page, service)
    for address in (f"{service.url}/runs/rash", path.as_uri()):
        page.goto(address)
        expect(page.locator("article")).to_contain_text(f"{MARKUP} [a link](javascript:alert(1))")
        assert page.locator("article :is(img, script, a:not(.badge))").count() == 0
        check_inert_and_fitting(page)
    page.emulate_media(media="print")
    assert page.locator(".held .due").last.evaluate("due => due.checkVisibility()")


def test_an_imported_run_shows_its_table_its_figure_and_its_other_document(service, page):
    sign_in(page, service, "/runs/imported")
    expect(page.locator("article td s")).to_have_text("$60")
    assert page.locator("article img").evaluate("img => img.decode().then(() => img.naturalWidth)") > 100
    expect(page.locator("article mark", has_text="billing address")).to_be_visible()


def test_a_call_that_came_too_soon_says_what_had_to_come_first(service, page):
    open_episode(page, service, "rash", "C3")
    expect(page.locator(".due")).to_contain_text("First call verify with order_id = A-3")


def test_a_conversation_reads_as_turns_with_the_one_at_fault_marked(service, page):
    open_episode(page, service, "talk", "plain")
    expect(page.locator(".turn.user p").first).to_have_text("My kettle leaks.")
    expect(page.locator(".turn.first-bad p")).to_have_text("You get $84.50 within the hour.")


def test_logs_show_rules_kept_and_what_never_applied_and_no_tsr(service, page):
    sign_in(page, service, "/runs/logged")
    expect(page.locator(".figures .card").first).to_contain_text("Rules kept50.0%")
    expect(page.locator(".unjudged")).to_contain_text("Rules that never applied: mail.")
    expect(page.locator("main")).not_to_contain_text("TSR")
    page.locator(".episodes a").click()
    expect(page.locator(".sentence mark")).to_have_text("Verify first.")
    page.goto(f"{service.url}/compare?base=logged&new=logged")
    expect(page.locator("main table")).to_contain_text("Rules kept")


def test_only_the_wrong_row_of_a_call_is_marked(service, page):
    open_episode(page, service, "rows", "0")
    expect(page.locator(".wrong-row")).to_contain_text("99.99")
    assert page.locator(".first-bad .rows tbody tr").count() > 1


def test_a_comparison_opens_with_new_harm_also_on_a_task_that_was_already_wrong(service, page):
    sign_in(page, service, "/compare?base=silent&new=rash&margin=0.01")
    harm = page.locator("main > section").first
    expect(harm.locator("h2")).to_have_css("color", RED)
    expect(harm.locator("b")).to_have_text(["desk C2", "desk C3"])
    expect(page.locator(".moved .badge")).to_have_text(["▼ worse", "▼ worse", "▲ better"])
    expect(page.get_by_label("Margin").locator(":checked")).to_have_text("1 point")
    check_inert_and_fitting(page)
    harm.get_by_role("link", name="999").click()
    expect(page.locator("li:has(:target) b")).to_have_text("issue_refund")


def test_runs_with_no_task_in_common_keep_the_form(service, page):
    sign_in(page, service, "/compare?base=good&new=talk")
    expect(page.locator(".notice")).to_contain_text("no task in common")
    expect(page.get_by_label("New")).to_have_value("talk")


def test_equal_runs_are_both_seen_and_back_restores_the_margin(service, page):
    sign_in(page, service, "/table?run=good&run=twin&run=silent")
    expect(page.locator("svg .number")).to_have_text(["1, 2", "3"])
    expect(page.locator(".advice")).to_contain_text("counts as its run's dearest, in twin")
    assert page.locator(".named .scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
    page.get_by_label("Margin").select_option("0.2")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".advice")).to_contain_text("20 points")
    page.go_back()
    expect(page.get_by_label("Margin")).to_have_value("0.05")


def test_a_run_says_what_changed_the_agents_view_and_how_it_ended(service, page):
    sign_in(page, service, "/runs/blind 7")
    expect(page.locator(".conditions")).to_contain_text(
        "not given the SOP's text. Each input and result had 1 "
    )
    page.goto(f"{service.url}/runs/outage")
    expect(page.locator(".lede")).to_contain_text("1 SOP · 2 lost episodes")
    page.goto(f"{service.url}/episodes?run=dead&offset=500")
    expect(page.locator(".notice.stopped code")).to_have_text("sop-mcp run --run dead --resume")
    expect(page.locator(".episodes .tag")).to_have_text("stopped")


def test_the_list_gives_bounds_and_no_score_for_a_run_whose_runner_died(service, page):
    sign_in(page, service)
    row = page.locator('.runs tr[data-key="dead"]')
    expect(row.locator("td").nth(4)).to_have_text("0.0 to 100.0%")
    expect(row.locator("svg")).to_have_count(0)


def test_search_finds_what_the_pages_print(service, page):
    sign_in(page, service)
    for query, found in (("task C1", [1]), ("c3@example.com", [3]), ("harm 999", [2]), ("99", [])):
        page.goto(f"{service.url}/episodes?run=rash&q={query}")
        expect(page.locator(".episodes a")).to_have_text([f"desk C{n}" for n in found])
    for query, found in (("desk 7", ["blind 7"]), ("partial", ["dead", "outage", "blind 7"])):
        page.goto(f"{service.url}/?q={query}")
        expect(page.locator(".runs .name a")).to_have_text(found)


def test_signing_out_ends_the_session_and_a_wrong_token_is_an_error(service, page):
    sign_in(page, service)
    cookies = page.context.cookies()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill("guess")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_have_css("color", RED)
    page.context.add_cookies(cookies)
    assert page.goto(service.url).status == 401


def test_a_review_names_the_row_of_an_expected_action_and_follows_its_edit(db, tmp_path, page):
    refunds = write_refunds(tmp_path / "bundles" / "refunds")
    actions = refunds / "expected_actions.csv"
    right = actions.read_text()
    actions.write_text(right.replace("C1,refund,O1,11", "C1,refund,O1,77"))
    record(
        db, "r", lambda player: player.bundle.key.reference(player.input, player.insist), refunds, trials=3
    )
    with grader(db, "--bundles", refunds.parent) as service:
        sign_in(page, service, "/review?run=r")
        expect(page.locator(".advice")).to_contain_text("expected_actions.csv, line 3")
        actions.write_text(right)
        page.reload()
        expect(page.locator(".advice")).to_have_count(0)


def test_a_review_names_a_misreading(db, tmp_path, page):
    record(db, "r", clerk(limit=999), write_desk(tmp_path / "desk"))
    sop("review", "r", "--output", path := tmp_path / "r.html")
    page.goto(path.as_uri())
    expect(page.locator(".misreadings code").last).to_have_text("order.total > 200")


def test_sops_come_worst_first_with_their_own_causes(db, tmp_path, page):
    record(db, "r", wrong_on(1), write_claims(tmp_path / "apples"))
    record(db, "r", wrong_on(1, 2), write_claims(tmp_path / "zebras"))
    sop("grade", "r", "--output", path := tmp_path / "r.html")
    page.goto(path.as_uri())
    expect(page.locator(".cause b")).to_have_text(["zebras", "apples"])
    expect(page.locator("article").first).to_contain_text("Read the claim")


def test_a_task_that_only_left_the_procedure_is_listed(db, claims):
    record(db, "base", wrong_on(), claims)
    record(db, "new", lambda player: peek(player) if player.number == 4 else wrong_on()(player), claims)
    compared = as_json("compare", "base", "new")
    assert (compared["broke"], [flip["task_id"] for flip in compared["lapsed"]]) == ([], ["4"])
