"""The limits that a server takes. They are part of the episode rules, and are defined beside them."""

from sop_bundles.limits import Limits

__all__ = ["Limits"]
