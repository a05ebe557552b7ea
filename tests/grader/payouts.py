"""A bundle whose agents pay claims into a table, and agents for it."""

import json

AMOUNTS = (40, 75, 120, 15, 60, 90)


def write_payouts(folder):
    folder.mkdir(parents=True)
    (folder / "sop.txt").write_text("Pay each claim its amount, once.", encoding="utf-8")
    claims = [f"{n},P{n},{amount}" for n, amount in enumerate(AMOUNTS)]
    (folder / "test_set.csv").write_text("\n".join(["task_id,claim,amount", *claims]), encoding="utf-8")
    actions = [f"{n},pay,P{n},{amount}" for n, amount in enumerate(AMOUNTS)]
    (folder / "expected_actions.csv").write_text(
        "\n".join(["task_id,tool,payee,sum", *actions]), encoding="utf-8"
    )
    metadata = {
        "input_columns": ["claim", "amount"],
        "output_columns": [],
        "tables": {"payments": {"key": "payment_id", "columns": {"payee": "text", "sum": "number"}}},
        "table_tools": {"pay": {"insert": "payments"}, "list_payments": {"list": "payments"}},
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    return folder


def pays(**sums):
    """An agent that pays what is due, but these sums on these claims."""

    def agent(player):
        claim = player.input["claim"]
        for amount in sums.get(claim, [player.input["amount"]]):
            player.insist("pay", payee=claim, sum=amount)
        player.insist("list_payments")
        return {}

    return agent
