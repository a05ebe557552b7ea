"""Finds the faults that would make a bundle's scores mislead. docs/reference/check.md describes each kind."""

from sop_bundles.audit.findings import Audit, Finding, Kind, Severity
from sop_bundles.audit.run import audit_bundle

__all__ = ["Audit", "Finding", "Kind", "Severity", "audit_bundle"]
