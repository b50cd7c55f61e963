"""`wmenv check`: tests that a model meets the interface contract and follows commanded motion."""

from wmenv.conformance.checks import check_model
from wmenv.conformance.contract import CheckResult

__all__ = ["CheckResult", "check_model"]
