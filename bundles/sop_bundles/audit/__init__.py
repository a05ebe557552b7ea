"""Finds the faults that would make a bundle's scores mislead. docs/reference/check.md describes each kind."""

from sop_bundles.audit.findings import Audit, Flaw, Kind, Severity
from sop_bundles.audit.run import audit_bundle

__all__ = ["Audit", "Flaw", "Kind", "Severity", "audit_bundle"]
