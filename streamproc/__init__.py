"""Live entropy, predictability and calibrated next-place predictions from location events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamproc.errors import RejectedRowsWarning, StreamprocError

if TYPE_CHECKING:
    from streamproc.analysis.estimates import analyze
    from streamproc.analysis.population.study import Study, study

__all__ = ["RejectedRowsWarning", "StreamprocError", "Study", "analyze", "study"]

# Loaded on first use, so that the command line starts quickly.
_HOMES = {"analyze": "estimates", "study": "population.study", "Study": "population.study"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamproc' has no attribute '{name}'")
    return getattr(import_module(f"streamproc.analysis.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
