"""The mathematics of predictability, on sequences and arrays. No I/O, no clock and no settings."""

from estimators.fano import pi_max
from estimators.sequences import Profile, Tracker, entropy, profile

__all__ = ["Profile", "Tracker", "entropy", "pi_max", "profile"]
