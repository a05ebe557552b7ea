"""Where a page's links lead: to the service's addresses, or within one file."""

import base64
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from sop_grader.comparisons.models import Flip
from sop_mcp.records import Picture

PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""None of these can hold a script."""


@dataclass
class Links:
    pictures: Sequence[Callable[[str], tuple[str, bytes] | None]] = ()
    """Each may give a picture's media type and bytes, by its digest."""
    served: bool = True
    gate: Mapping[str, str] = field(default_factory=dict)
    """The parameters of the comparison that the reader came from."""
    held: Collection[str] = ()
    """A file's links lead only to these, the episodes that it holds."""
    room: int = 8_000_000
    """How many more bytes of pictures a file may take."""

    def run(self, run: str) -> str | None:
        return f"/runs/{quote(run, safe='')}" if self.served else None

    def episodes(self, run: str, **filters: object) -> str | None:
        query = {"run": run} | {name: value for name, value in filters.items() if value}
        return f"/episodes?{urlencode(query)}" if self.served else None

    def episode(self, episode_id: str) -> str | None:
        if self.served:
            return f"/episodes/{quote(episode_id, safe='')}"
        return f"#episode-{quote(episode_id, safe='')}" if episode_id in self.held else None

    def flip(self, flip: Flip) -> str | None:
        if not (self.served and flip.base_episode and flip.new_episode):
            return self.episode(flip.new_episode or flip.base_episode or "")
        return "/compare/task?" + urlencode({"base": flip.base_episode, "new": flip.new_episode, **self.gate})

    def comparison(self, base: str, new: str) -> str:
        return "/compare?" + urlencode({"base": base, "new": new, **self.gate})

    def picture(self, picture: Picture) -> str | None:
        found = next(filter(None, (source(picture.digest) for source in self.pictures)), None)
        if found and self.served:
            return f"/pictures/{quote(picture.digest, safe='')}"
        if found is None or found[0] not in PICTURE_TYPES or len(found[1]) > self.room:
            return None
        self.room -= len(found[1])
        return f"data:{found[0]};base64,{base64.b64encode(found[1]).decode()}"
