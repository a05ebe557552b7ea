"""Turns a written SOP into a bundle, in stages that a model writes and its user approves."""

from sop_clients.author.options import Approvals, Request, Result, Reviewer
from sop_clients.author.pipeline import author

__all__ = ["Approvals", "Request", "Result", "Reviewer", "author"]
