"""Which column is the user, the time and the place: by its usual names, or as `--columns` says."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from streamproc.errors import StreamprocError
from streamproc.ingest.layout import context_role
from streamproc.settings import Settings

ROLES = ("user", "time", "date", "cell", "lat", "lon")
JOIN = "+"
"""Between columns that together make one id, as in cell=lac+ci."""

# For each role: names that mean it, then names that may mean it if none of those before is there.
_USUAL = {
    "user": (
        "user(id)?|uid|imsi|supi|msisdn|subscriber(id)?",
        "(device|ue|person|participant|subject|individual|customer|client|agent|vehicle|taxi|cab)(id)?"
        "|username|imei|gpsi|maid|individuallocalidentifier",
        "id",
    ),
    "time": (
        "(utc|local|event|unix|epoch|checkin)?(time|timestamp|datetime|ts)(utc|gmt|local|s|ms|us|ns)?|epoch(s|ms)?",
        "(tracked|recorded|observed|started|created)at|starttime|dateandtime|timeofday|t",
    ),
    "date": ("(utc|local|event)?date(utc)?", "day"),
    "cell": (
        "cell(id)?|loc(ation)?id|(venue|place|poi|tower|antenna)id|[ne]?cgi|[ne]ci",
        "loc|location|place|venue|poi|tower|antenna|cid?|cellname",
        "(site|station|zone|area|grid|ap)(id)?|h3(index)?",
    ),
    "lat": ("(gps|location)?lat(itude)?(deg|degrees|dd)?",),
    "lon": ("(gps|location)?(lon|lng|long|longitude)(deg|degrees|dd)?",),
}
_ANY_ROLE = re.compile("|".join(f"(?P<{role}>{'|'.join(tiers)})" for role, tiers in _USUAL.items()))
_CLOCK_ONLY = re.compile(r"\s*\d\d?:\d\d(?!.*\d{4}[-/.]\d|.*\d[-/.]\d\d?[-/.]\d|.* \d{4}$)")
_NUMBER = re.compile(r"\s*(\d+)([.,]\d*)?\s*")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?")
_COMPACT_PATTERNS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_DAYS = range(30_000, 60_000)
_SECONDS_TO_1973 = 10**8
_ROWS_THAT_SHOW_A_REPEAT = 20
_MOST_NAMES_SHOWN = 12

Sample = Callable[[int], list[str]]
"""The first values of a column, as text, without the missing ones."""


@dataclass(frozen=True)
class Plan:
    """Which columns to read, by position, for each role that the source has."""

    taken: dict[str, tuple[int, ...]]
    time_format: str | None

    def describe(self, names: Sequence[str]) -> str:
        """The plan, as `--columns` would state it."""
        return ", ".join(
            f"{role.removeprefix(context_role(''))}={JOIN.join(names[index] for index in indexes)}"
            for role, indexes in self.taken.items()
        )


def stated(settings: Settings) -> dict[str, str]:
    """The ROLE=NAME pairs of `--columns`."""
    pairs = {}
    for item in settings.columns:
        key, paired, name = item.partition("=")
        if paired and key in settings.context_columns:
            pairs[context_role(key)] = name
        elif paired and (role := role_of(key)):
            pairs[role] = name
        elif paired:
            raise StreamprocError(
                f"--columns maps '{key}', which is none of {', '.join(ROLES)} and not in --context"
            )
    return pairs


def positional(settings: Settings) -> tuple[str, ...]:
    """The names that `--columns` gives to the columns in order."""
    return () if any("=" in item for item in settings.columns) else settings.columns


def plain(name: str) -> str:
    """A name without letter case, punctuation and a unit in brackets."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def role_of(name: str) -> str | None:
    """The role that a column of this name usually has."""
    matches = (_ANY_ROLE.fullmatch(spelling) for spelling in _spellings(name))
    return next((match.lastgroup for match in matches if match), None)


def plan(names: Sequence[str], sample: Sample, settings: Settings, exact_wins: bool = False) -> Plan:
    """Give columns their roles, or raise StreamprocError. With `exact_wins`, our own names have no rivals."""
    given = stated(settings)
    taken = {role: _named(name, names, f"--columns {role}") for role, name in given.items()}
    for name in settings.context_columns:
        if context_role(name) not in taken:
            nested = f"context.{name}"
            taken[context_role(name)] = _named(nested if nested in names else name, names, "--context")
    spoken_for = {index for role, indexes in taken.items() if role in ROLES for index in indexes}
    contexts = {index for indexes in taken.values() for index in indexes} - spoken_for

    def find(role: str) -> None:
        if role not in taken:
            free = [index for index in range(len(names)) if index not in spoken_for]
            exact = [index for index in free if exact_wins and names[index] == role]
            if found := exact or _usual(role, names, free, contexts):
                taken[role] = (found[0],)

    find("user")
    find("time")
    lat, lon = ([name for name in names if _fits(_USUAL[role][0], name)] for role in ("lat", "lon"))
    others = [name for index, name in enumerate(names) if index not in contexts]
    native = exact_wins and {"user", "time", "lat", "lon"} <= set(names) and "cell" not in names
    places = [name for name in others if _fits(_USUAL["cell"][1], name)] + [
        name for name in names if _fits(_USUAL["cell"][0], name)
    ]
    if not ("lat" in given or "lon" in given or native) and (places or not (lat and lon)):
        find("cell")
    guessed = [names[index] for index in taken.get("cell", ()) if "cell" not in given]
    if lat and lon and guessed and not _fits(_USUAL["cell"][0], guessed[0]):
        raise StreamprocError(
            f"the place could be '{guessed[0]}' or the coordinates: "
            f"choose with --columns cell={guessed[0]} or --columns lat={lat[0]},lon={lon[0]}"
        )
    for role in ("lat", "lon"):
        try:
            find(role)
        except StreamprocError:
            if "cell" not in taken:
                raise
    time_format = _plan_time(taken, find, sample, settings.time_format, "date" in given)
    if not ("lat" in taken and "lon" in taken):
        taken = {role: indexes for role, indexes in taken.items() if role not in ("lat", "lon")}
    _check_complete(taken, names, sample, "user" in given)
    order = [*ROLES, *taken]
    return Plan(dict(sorted(taken.items(), key=lambda item: order.index(item[0]))), time_format)


def _fits(tier: str, name: str) -> bool:
    return any(re.fullmatch(tier, spelling) for spelling in _spellings(name))


def _spellings(name: str) -> list[str]:
    """A nested field may be known by its whole path or by its last key. What is in `context` has no role."""
    above, _, last = name.rpartition(".")
    return [] if above == "context" else [plain(name), plain(last)] if above else [plain(name)]


def _usual(role: str, names: Sequence[str], free: list[int], contexts: set[int]) -> list[int]:
    for rank, tier in enumerate(_USUAL[role]):
        fitting = [index for index in free if _fits(tier, names[index])]
        found = [index for index in fitting if index not in contexts] or (fitting if rank == 0 else [])
        if len(found) > 1:
            first, second = (names[index] for index in found[:2])
            way_out = f"choose with --columns {role}={first}"
            if first == second:
                way_out = "rename one, or name each column in order with --columns"
            raise StreamprocError(f"both '{first}' and '{second}' could be the {role}: {way_out}")
        if found:
            return found
    return []


def _named(wanted: str, names: Sequence[str], flag: str) -> tuple[int, ...]:
    for spelling in (str, plain):
        found = [index for index, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise StreamprocError(f"{flag} names '{wanted}', and two columns are called that: rename one")
        if found:
            return (found[0],)
    if JOIN in wanted:
        return tuple(index for part in wanted.split(JOIN) for index in _named(part.strip(), names, flag))
    raise StreamprocError(f"{flag} names '{wanted}', but {_listing(names)}")


def _plan_time(
    taken: dict[str, tuple[int, ...]],
    find: Callable[[str], None],
    sample: Sample,
    time_format: str | None,
    date_stated: bool,
) -> str | None:
    """Take a date column if the time needs one, and return the format that the times call for."""
    if "time" not in taken:
        find("date")
        if "date" not in taken:
            return time_format
        taken["time"] = taken.pop("date")
    elif len(taken["time"]) == 2:
        taken["date"], taken["time"] = taken["time"][:1], taken["time"][1:]
    values = sample(taken["time"][0])
    numbers = [match[1] for value in values if (match := _NUMBER.fullmatch(value))]
    numeric = 2 * len(numbers) > len(values)
    if 2 * sum(bool(_CLOCK_ONLY.match(value)) for value in values) > len(values):
        find("date")
        if "date" not in taken:
            raise StreamprocError(
                "the times have no date: name the column that has it with --columns date=NAME"
            )
    elif numeric and all(len(number) < len(str(_SECONDS_TO_1973)) - 1 for number in numbers):
        if not date_stated and "%" in (time_format or "%"):
            find("date")
        if "date" in taken and not time_format:
            raise StreamprocError(
                f"the date comes with a time such as {values[0]}: give a pattern for the two, such as "
                "--time-format '%Y-%m-%d %H%M%S', or --time-format unix-s to use the time alone"
            )
        if not time_format and all(int(number) in _SPREADSHEET_DAYS for number in numbers):
            raise StreamprocError(
                f"a time such as {values[0]} may be a spreadsheet's count of days, or seconds: "
                "give --time-format excel or --time-format unix-s"
            )
    elif numeric and not time_format:
        compact = [len(number) for number in numbers if _COMPACT.fullmatch(number)]
        if 10 * len(compact) > 9 * len(numbers):
            return _COMPACT_PATTERNS[max(compact)]
    return time_format


def _check_complete(
    taken: dict[str, tuple[int, ...]], names: Sequence[str], sample: Sample, user_stated: bool
) -> None:
    lacking = [role for role in ("user", "time") if role not in taken]
    if "cell" not in taken and "lat" not in taken:
        lacking.append("cell")
    if lacking:
        what = " or ".join(role.replace("cell", "place (cell, or lat and lon)") for role in lacking)
        pairs = ",".join(f"{role}=NAME" for role in lacking)
        raise StreamprocError(
            f"no column is known as the {what}; {_listing(names)}. Say which with --columns {pairs}, or, "
            "if there is no header, name them all in order, as in --columns user,time,lat,lon"
        )
    if not user_stated and plain(name := names[taken["user"][0]]) == "id":
        values = sample(taken["user"][0])
        if len(set(values)) == len(values) >= _ROWS_THAT_SHOW_A_REPEAT:
            raise StreamprocError(
                f"'{name}' may number the rows: say which column is the user, as in --columns user={name}"
            )


def _listing(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_MOST_NAMES_SHOWN])
    return f"the columns are {shown}{' and more' if len(names) > _MOST_NAMES_SHOWN else ''}"
