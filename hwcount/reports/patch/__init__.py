"""The fixes of a run as a unified diff. No file of the user's is ever written."""

from hwcount.reports.patch.assembly import Patch, make_patch

__all__ = ["Patch", "make_patch"]
