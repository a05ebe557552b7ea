"""Which tasks an edit to a bundle's shared files reached: those on which one call got two replies.

A task's own hash cannot say, as its tools may read any row of a shared table, and any file.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from sop_mcp.identity import reply_hash
from sop_mcp.records import Episode, Outcome

Replies = dict[str, str]
"""Short hashes of replies, by short hashes of the calls."""

_MOST_A_TASK = 1000
_ANSWERED = (Outcome.OK, Outcome.EMPTY, Outcome.ERROR)


def replies_by_task(episodes: Iterable[Episode]) -> Mapping[tuple[str, str], Replies]:
    """By SOP and task id. A call is known by its trial, the writes before it, and how often it was made."""
    found: defaultdict[tuple[str, str], Replies] = defaultdict(dict)
    for episode in episodes:
        replies, written = found[episode.sop, episode.task_id], ""
        times: Counter[str] = Counter()
        for call in episode.calls:
            if len(replies) >= _MOST_A_TASK:
                break
            asked = reply_hash(episode.trial, written, call.tool, call.effective_arguments)
            if call.outcome in _ANSWERED:
                times[asked] += 1
                reply = [call.result, call.error, [picture.digest for picture in call.pictures]]
                replies[reply_hash(asked, times[asked])] = reply_hash(asked, reply)
            if call.changes:
                written = asked
    return found


def conflict(one: Replies | None, other: Replies | None) -> bool:
    return bool(one and other and any(other.get(call, reply) != reply for call, reply in one.items()))
