"""Settings that decide what is measured, and on which observations."""

from dataclasses import dataclass

from streamproc.settings.declare import optional, setting
from streamproc.settings.values import choice, duration, duration_or, names, zone

CLOCK_CONTEXTS = ("hour", "weekday")
SERVICE_WINDOW = "14d"
MOST_CONTEXTS = 8
_HOPS_IN_A_WINDOW = 7


def _tasks(text: str) -> tuple[str, ...]:
    known = ("next_cell", "next_place")
    wanted = {choice(*known)(name.replace("-", "_")) for name in names(text) or ("",)}
    return tuple(task for task in known if task in wanted)


def _contexts(text: str) -> tuple[str, ...]:
    given = names(",".join(name.lower() if name.lower() in CLOCK_CONTEXTS else name for name in names(text)))
    if len(given) > MOST_CONTEXTS:
        raise ValueError(f"expected at most {MOST_CONTEXTS} contexts")
    return given


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """What is measured"""

    slot: int | None = setting(
        "1h", duration_or("none"), "DURATION", "One observation is kept a slot; 'none' keeps each timestamp."
    )
    window: int | None = setting(
        "all", duration_or("all"), "DURATION", "History behind a user's newest slot that counts, or 'all'."
    )
    hop: int | None = optional(
        duration, "DURATION", "Step by which the window's start moves; a seventh of the window if not given."
    )
    carry: int | None = optional(duration, "DURATION", "Hold the last cell through gaps up to this long.")
    ping_pong: int | None = optional(
        duration, "DURATION", "Ignore a visit to B in A, B, A when it lasts no longer than this."
    )
    timezone: str = setting(
        "UTC", zone, "ZONE", "Zone of the hour and weekday, and of input times that name none."
    )
    tasks: tuple[str, ...] = setting("next_cell,next_place", _tasks, "LIST", "Prediction tasks to measure.")
    measures: tuple[str, ...] = setting(
        "default",
        names,
        "LIST",
        "Measures to give: names, 'default', 'all'; +NAME adds to the default and -NAME removes from it.",
    )
    context: tuple[str, ...] = setting(
        "", _contexts, "LIST", "Contexts to condition on: hour, weekday, or any column or context key."
    )
    convention: str = setting(
        "thesis",
        choice("thesis", "scikit-mobility", "fastmob"),
        "NAME",
        "Whose match lengths the entropy uses: thesis, scikit-mobility or fastmob.",
    )

    @property
    def window_hop(self) -> int | None:
        """The hop in force; None if the window holds everything."""
        return self.window and (self.hop or max(1, self.window // _HOPS_IN_A_WINDOW))

    @property
    def context_columns(self) -> tuple[str, ...]:
        """The contexts that come with events, as opposed to those read off the clock."""
        return tuple(name for name in self.context if name not in CLOCK_CONTEXTS)

    def check(self) -> None:
        """Raise ValueError if the settings contradict one another."""
        if self.carry and not self.slot:
            raise ValueError("--carry fills empty slots, so it cannot go with --slot none")
        if self.hop and not self.window:
            raise ValueError("--hop moves a window: give --window too")
        if self.slot and self.window and self.window < self.slot:
            raise ValueError("--window is shorter than --slot: lengthen the window or shorten the slot")
        if self.slot and self.carry and self.carry < self.slot:
            raise ValueError("--carry is shorter than --slot, so it would fill nothing: lengthen it")
