"""Slow, obvious references, written from the definitions. They share no code with the product."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

from scipy.optimize import brentq

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def as_text(sequence):
    letters = {}
    return "".join(letters.setdefault(symbol, chr(0x100 + len(letters))) for symbol in sequence)


def lambdas(sequence, convention="thesis"):
    text, n = as_text(sequence), len(sequence)
    found = []
    for i in range(n):
        match = 0
        while (
            i + match < n and text[i : i + match + 1] in text[: i + match if convention == "fastmob" else i]
        ):
            match += 1
        if convention != "scikit-mobility":
            found.append(min(match + 1, n - i))
        elif 0 < i < n - 1:
            found.append(match + 1 if i + match < n - 1 else n - i + 1)
    return [1, *found, 2] if convention == "scikit-mobility" else found


def entropy(sequence, convention="thesis"):
    n = len(sequence)
    return n * math.log2(n) / sum(lambdas(sequence, convention)) if n else None


def shannon(shares):
    return -sum(share * math.log2(share) for share in shares if share)


def pi_max(bits, distinct):
    if distinct <= 1 or bits <= 0:
        return 1.0

    def excess(limit):
        return shannon([limit, 1 - limit]) + (1 - limit) * math.log2(distinct - 1) - bits

    if bits >= math.log2(distinct) or excess(1 / distinct) <= 0:
        return 1 / distinct
    return brentq(excess, 1 / distinct, 1, xtol=1e-14)


def entropy_ml(sequence):
    return shannon(count / len(sequence) for count in Counter(sequence).values())


def entropy_miller_madow(sequence):
    return entropy_ml(sequence) + (len(set(sequence)) - 1) / (2 * len(sequence) * math.log(2))


def entropy_sg(sequence):
    counts = Counter(sequence).values()
    return shannon((count + 1 / len(counts)) / (len(sequence) + 1) for count in counts)


def proxies(sequence, task):
    text, n = as_text(sequence), len(sequence)
    substrings = {text[start:end] for end in range(n + 1) for start in range(end)}
    stays = sum(a == b for a, b in pairwise(text))
    return {
        "stationarity": stays / (n - 1) if n > 1 and task == "next_cell" else None,
        "regularity": 1 - len(set(text)) / n if n else None,
        "diversity": len(substrings) / (n * (n + 1) / 2) if n else None,
    }


def profile(sequence, task="next_cell", context=None, convention="thesis"):
    """Every measure, by name."""
    kept = [
        i for i in range(len(sequence)) if task == "next_cell" or i == 0 or sequence[i] != sequence[i - 1]
    ]
    places = [sequence[i] for i in kept]
    n, distinct = len(places), len(set(places))
    k = n - distinct + 1
    bits = entropy(places, convention)
    baseline = n * math.log2(n) / (math.ceil(k * k / 4 + k / 2) + distinct)
    routine = [place for i, place in enumerate(places) if place in places[:i]]
    successors = Counter(a for a, _ in set(pairwise(places)))
    found = {
        "n": n,
        "distinct": distinct,
        "entropy": bits,
        "pi_max": pi_max(bits, distinct),
        "lambda_sum": sum(lambdas(places, convention)),
        "baseline_entropy": baseline,
        "routine_gap": bits - baseline,
        "predictability_gap": pi_max(baseline, distinct) - pi_max(bits, distinct),
        "novelty": distinct / n,
        **proxies(places, task),
        "routine_n": len(routine),
        "routine_entropy": entropy(routine, convention),
        **{f"routine_{name}": value for name, value in proxies(routine, task).items()},
        "pi_max_reachable": pi_max(bits, max(successors.values(), default=1)),
    }
    by_counts = {"ml": entropy_ml, "miller_madow": entropy_miller_madow, "sg": entropy_sg}
    others = {"uniform": math.log2(distinct)} | {name: method(places) for name, method in by_counts.items()}
    for name, column in (context or {}).items():
        values = [column[i] for i in kept]
        pairs = list(zip(places, values, strict=True))
        for method, estimate in (by_counts | {"merging": lambda each: entropy(each, convention)}).items():
            others[f"{method}_{name}"] = estimate(pairs) - estimate(values)
        parts = [[place for place, value in pairs if value == wanted] for wanted in set(values)]
        others[f"splitting_{name}"] = sum(len(part) * entropy(part, convention) for part in parts) / n
        behind = sum(len(part) ** 2 for part in parts) / n
        found |= {f"distinct_{name}": len(parts), f"n_{name}": behind, f"too_short_{name}": behind < 24}
    for suffix, value in others.items():
        found |= {f"entropy_{suffix}": value, f"pi_max_{suffix}": pi_max(value, distinct)}
    return found


def without_ping_pong(events, longest):
    visits = [list(visit) for _, visit in groupby(events, lambda event: event[1])]
    kept = []
    for visit, after in zip(visits, [*visits[1:], None], strict=True):
        if not (kept and after and after[0][1] == kept[-1][1] and after[0][0] - visit[0][0] <= longest):
            kept += visit
    return kept


def window(events, settings):
    """One user's `(time, cell, *contexts)` events as the window's start and its `(slot, event)` pairs."""
    slot = settings.slot or 1
    events = sorted({event[0]: event for event in sorted(events)}.values())
    start = events[0][0] // slot * slot
    if settings.window:
        hop = settings.hop or settings.window // 7
        start = (events[-1][0] // slot * slot - settings.window) // hop * hop
    events = [event for event in events if event[0] // slot * slot >= start]
    if settings.ping_pong:
        events = without_ping_pong(events, settings.ping_pong)
    slots = {event[0] // slot * slot: event for event in events}
    for earlier, later in list(pairwise(slots)):
        if later - earlier - slot <= (settings.carry or 0):
            slots |= dict.fromkeys(range(earlier + slot, later, slot), slots[earlier])
    return start, sorted(slots.items())


def estimates(events, settings):
    """For `(user, time, cell, *contexts)` events: each `(user, task)`'s fields, but for the forecasts."""
    by_user = defaultdict(list)
    for user, *event in events:
        by_user[user].append(tuple(event))
    found = {}
    for user, own in by_user.items():
        start, seen = window(own, settings)
        local = [moment(slot).astimezone(ZoneInfo(settings.timezone)) for slot, _ in seen]
        columns = {"hour": [time.hour for time in local], "weekday": [time.weekday() for time in local]}
        for index, name in enumerate(settings.context_columns):
            columns[name] = [event[2 + index] for _, event in seen]
        cells = [event[1] for _, event in seen]
        shared = {
            "as_of": moment(seen[-1][1][0]),
            "window_start": moment(start),
            "coverage": settings.slot and len(seen) / ((seen[-1][0] - seen[0][0]) // settings.slot + 1),
            "cell": cells[-1],
        }
        for task in settings.tasks:
            context = {name: columns[name] for name in settings.context}
            found[user, task] = shared | profile(cells, task, context, settings.convention)
    return found


def moment(microseconds):
    return EPOCH + timedelta(microseconds=microseconds)


def differences(found, expected):
    """The fields of `found` that differ from those of `expected`, with both values."""

    def close(name, a, b):
        # Where entropy is within rounding of log N, Π_max moves by the square root of that rounding.
        tolerance = 1e-7 if name.startswith(("pi_max", "predictability")) else 1e-9
        return a == b or (isinstance(a, float) and b is not None and abs(a - b) <= tolerance)

    shared = found.keys() & expected.keys()
    assert shared
    return {
        name: (found[name], expected[name]) for name in shared if not close(name, found[name], expected[name])
    }
