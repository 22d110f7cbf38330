"""Events in, estimates out. Synchronous, with no transport, file or clock."""

from streamproc.engine.batch import Batch
from streamproc.engine.budget import Budget
from streamproc.engine.estimates import Estimates
from streamproc.engine.live import Engine
from streamproc.engine.warming import warm_up

__all__ = ["Batch", "Budget", "Engine", "Estimates", "warm_up"]
