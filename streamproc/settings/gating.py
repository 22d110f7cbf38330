"""Settings of the gate."""

from dataclasses import dataclass

from streamproc.settings.declare import optional, setting
from streamproc.settings.values import duration, number


@dataclass(frozen=True, kw_only=True)
class Gating:
    """The gate"""

    miss_cost: float = setting("20", number(0), "COST", "Cost of acting on a prediction that is wrong.")
    hold_cost: float = setting("10", number(0), "COST", "Cost of not acting.")
    idle_discount: float = setting(
        "0.25",
        number(0, 1),
        "SHARE",
        "Share of the miss cost that an idle system is spared; it sets the width of the act_if_idle band.",
    )
    valid_for: int | None = optional(
        duration,
        "DURATION",
        "An estimate expires this long after its newest event; two slots (1h without slots) if not given.",
    )
