"""CS-14, solved from its text and tool list alone."""

from datetime import date


def mailbox(address):
    local, _, domain = address.lower().rpartition("@")
    local = local.partition("+")[0]
    return local.replace(".", "") if domain == "postbox.example" else local, domain


def decide(task_input, call):
    campaign = task_input["campaign"]
    referral = call("get_referral", claim_id=task_input["claim_id"])
    referrer = call("get_account", account_id=referral["referrer_account_id"])
    friend = call("get_account", account_id=referral["friend_account_id"])

    def match(name):
        return friend[name] is not None and friend[name] == referrer[name]

    def day(text):
        return (date.fromisoformat(text) - date.fromisoformat(referral["clicked_on"])).days

    one_person = mailbox(friend["email"]) == mailbox(referrer["email"]) or match("card_fingerprint")
    already_ours = campaign != "winback" and day(friend["opened_on"]) < 0
    if one_person or already_ours or friend["order_id"] is None:
        return "deny_reward"

    order = call("get_order", order_id=friend["order_id"])
    if order["status"] != "ok":
        return "manual_review"
    net_spend = order["goods_cents"] - order["voucher_cents"] - order["refunded_cents"]
    if day(order["placed_on"]) > (14 if campaign == "winback" else 30) or net_spend < 2500:
        return "deny_reward"

    signs = (
        match("device_id"),
        match("address_id") and campaign != "campus",
        referrer["rewards_paid_this_year"] >= 10,
    )
    return {0: "pay_reward", 1: "manual_review"}.get(sum(signs), "deny_reward")


def solve(task_input, call):
    return {"decision": decide(task_input, call)}
