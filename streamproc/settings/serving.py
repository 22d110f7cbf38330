"""Settings: The service."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Serving:
    """The service"""
