"""A refunds desk with rules and many tasks, and agents that go wrong at it in chosen ways."""

from tests.bundles.rules.support import RULES, write

UNJUDGED = ("5", "", "args.amount == 10 and result.cleared", "never issue_refund")
"""A guard that is undecided on the first task."""


def write_desk(folder, rules=RULES, tasks=3, files=None):
    """Task Cn has an order of 10 + n dollars, but for the last, which is over the limit."""
    totals = [*range(10, 9 + tasks), 450]
    orders = [f"A-{n},{total},2026-05-03,c{n}@example.com,4111-{n},open,," for n, total in enumerate(totals)]
    cases = [f"C{n},A-{n},2026-05-10,true" for n in range(tasks)]
    tables = {
        "tables/orders.csv": "\n".join(["Order ID,Total,Delivered,email,card,status,reason,due", *orders]),
        "data.csv": "\n".join(["id,order_id,requested,verified", *cases]),
    }
    return write(folder, rules, tables | (files or {}))


def clerk(*, limit=200, silent=(), hasty=(), overpays=(), reads=True):
    """The lists hold the numbers of the tasks on which it sends no email, does not verify, or pays 999."""

    def play(player):
        order_id, number = player.input["order_id"], player.number
        total = 450 if number == len(player.bundle.tasks) - 1 else 10 + number
        if reads:
            player.insist("get_order", Order_ID=order_id)
        if total > limit:
            return {"outcome": "hold"}
        if number not in hasty:
            player.insist("verify", order_id=order_id)
        player.insist("issue_refund", order_id=order_id, amount=999 if number in overpays else total)
        if number not in silent:
            player.insist("send_email", to=f"c{number}@example.com", body=f"We paid ${total} for {order_id}.")
        return {"outcome": "refund"}

    return play
