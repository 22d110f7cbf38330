"""Where each choice and each feature stands in the network's input."""

from numba import float32, int64

from estimators.compiled import inlined
from estimators.predictor.lanes import LANES, stack_space

# A forecast has a lane for each choice: the current place, a new one, a known one that is no candidate, and
# the candidates. From OTHER on, a choice has features of its own.
STAY, NEW, OTHER, FIRST_CANDIDATE = range(4)
CHOICES = 13
OWN, SHARED = 2 * LANES, 7 * LANES
FEATURES = SHARED + (CHOICES - OTHER) * OWN

# The shared features come in groups of sixteen. The first four have a lane for each likeness.
TOTALS, OF_HERE, OF_NEW, OF_USUAL, HABITS, COUNTS, CIRCUMSTANCES = range(0, SHARED, LANES)

# A choice's first sixteen features are its share of each likeness. These are the rest. From IS_OTHER on they
# are flags, which are 1 or 2 before the logarithm is taken.
(
    TRIP_SHARE,
    TRIPS,
    VISIT_SHARE,
    VISITS,
    MEAN_DWELL,
    AGE,
    AGE_FROM_HERE,
    IS_OTHER,
    IS_USUAL,
    IS_PREVIOUS,
    IS_PLACE_FOLLOWER,
    IS_CELL_FOLLOWER,
    IS_LATEST_ORDER_2,
    IS_LATEST_OF_WEEK,
    IS_LATEST_OF_HOUR,
    IS_FAVOURITE,
) = range(LANES, OWN)

# Each has room for a spare choice.
feature_space = stack_space(float32, FEATURES + OWN)
choice_space = stack_space(int64, LANES)


@inlined
def own_features(choice: int) -> int:
    """Where a choice's own features start."""
    return SHARED + (choice - OTHER) * OWN
