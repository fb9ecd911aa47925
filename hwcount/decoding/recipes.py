"""The former home of `access_at`."""

from hwcount.decoding.address_plans import access_at

__all__ = ["access_at"]
