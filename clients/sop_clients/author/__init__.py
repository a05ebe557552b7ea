"""Turns a written SOP into a bundle, in stages that a model writes and its user approves."""

from sop_clients.author.pipeline import author
from sop_clients.author.requests import Approvals, Request, Result, Reviewer

__all__ = ["Approvals", "Request", "Result", "Reviewer", "author"]
