"""Finds the faults that would make a bundle's scores mislead. docs/check.md describes each kind."""

from sop_bundles.audit.auditing import audit_bundle
from sop_bundles.audit.findings import Audit, Finding, Kind, Severity

__all__ = ["Audit", "Finding", "Kind", "Severity", "audit_bundle"]
