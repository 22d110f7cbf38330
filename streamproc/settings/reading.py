"""Settings: How input is read."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How input is read"""
