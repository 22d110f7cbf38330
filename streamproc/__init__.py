"""Live entropy, predictability and calibrated next-place predictions from location events."""

from streamproc.errors import RejectedRowsWarning, StreamprocError
lazy from streamproc.analysis.estimates import analyze
lazy from streamproc.analysis.population.study import Study, study

__all__ = ["RejectedRowsWarning", "StreamprocError", "Study", "analyze", "study"]
