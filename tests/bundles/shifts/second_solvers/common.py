"""What the three second solvers share. Like them, it uses none of the references' reading of the rules."""

import re
from datetime import date
from decimal import Decimal

from sop_bundles.shifts.common.picture_reading import read_text

DAY = r"\d{4}-\d\d-\d\d"
YES = r"I approve|I now agree to|am content with|No objection from me|You have my go-ahead"
NO = r"my answer on .* is no\b|I cannot agree|I do not approve|I am against"


def rows(call, tool):
    found, page = [], 1
    while page:
        result = call(tool, page=page)
        found += result["rows"]
        page = result["next_page"]
    return found


def keyed(call, tool, key):
    return {row[key]: row for row in rows(call, tool)}


def document(call, name):
    first = call("read_document", name=name, page=1)
    rest = [call("read_document", name=name, page=page) for page in range(2, first["pages"] + 1)]
    return "\n".join(page["text"] for page in [first, *rest])


class Desk:
    """The rules in force on the day, the mail, and the messages that are to go."""

    def __init__(self, task_input, call, documents):
        self.call = call
        self.today = date.fromisoformat(task_input["date"])
        self.text = "\n".join(document(call, name) for name in documents)
        self.staff = rows(call, "list_staff")
        self.inbox = sorted(rows(call, "list_inbox"), key=lambda message: message["sent_at"])
        self.sent = {(message["to"], message["about"]) for message in rows(call, "list_sent")}
        self.outbox = []

    def rule(self, name):
        withdrawn = re.findall(rf"[Tt]he notice of ({DAY}) is withdrawn", self.text)
        notices = re.findall(
            rf"\*\*Notice of ({DAY})\.\*\* (?:From|On and after|With effect from) ({DAY}),? "
            rf"the {name} (?:is|becomes|will be) (.+?)\.(?:\s|$)",
            self.text,
        )
        live = [(start, value) for issued, start, value in notices if issued not in withdrawn]
        live = [notice for notice in live if notice[0] <= self.today.isoformat()]
        if live:
            return max(live)[1]
        printed = re.search(rf"\*\*{name}\*\* (?:is (.+?)\.(?:\s|$)|\| (.+?) \|)", self.text, re.I)
        return printed[1] or printed[2]

    def number(self, name):
        return Decimal(re.search(r"\d+(?:\.\d+)?", self.rule(name))[0])

    def holder(self, name):
        role = self.rule(name).removeprefix("the ")
        (address,) = [person["email"] for person in self.staff if person["role"] == role]
        return address

    def figure(self):
        name = re.search(r"!\[Figure 1\..*?\]\((.+?)\)", self.text)[1]
        lines = re.findall(r"^([A-Z]+) (-?\d+)$", read_text(self.call.picture(name)), re.M)
        return {word.lower(): int(value) for word, value in lines}

    def mail(self, about, sender):
        return [m["body"] for m in self.inbox if about in m["subject"] and m["sender"] == sender]

    def agreed(self, about, function):
        answer = False
        for body in self.mail(about, self.holder(function)):
            if re.search(NO, body):
                answer = False
            elif re.search(YES, body):
                answer = True
        return answer

    def tell(self, to, about, body):
        if (to, about) not in self.sent:
            self.outbox.append({"to": to, "about": about, "body": body})

    def write(self, tool, batch):
        for start in range(0, len(batch), 200):
            self.call(tool, rows=batch[start : start + 200])
