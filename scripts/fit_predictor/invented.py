"""Invented users of many kinds, so that the fit meets far more than three traces' habits.

Each kind is a function of a random generator and a length. It draws its own parameters, and returns the
slot in seconds, the numbers of the slots observed, and their cells.
"""

from collections import defaultdict

import numpy as np

HOUR, DAY, WEEK = 3600, 86_400, 604_800
SLOTS = (300, 900, 1800, HOUR, HOUR, HOUR, 2 * HOUR)
_SIDE = 10_000


def _log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _draw(random, weights):
    cumulative = np.cumsum(weights)
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1]))


def _evenly(random, cells):
    """Timing that says nothing about the cells: mostly every slot, at times with gaps."""
    gaps = random.geometric(1 if random.random() < 0.75 else random.uniform(0.1, 0.9), len(cells))
    return random.choice(SLOTS), random.integers(1000) + np.cumsum(gaps), np.asarray(cells)


def markov(random, length, orders=(0.15, 0.55, 0.22, 0.08)):
    """A source of order 0 to 3, from nearly certain to uniform, which may also tend to stay put."""
    order = random.choice(4, p=orders)
    places = round(_log_uniform(random, 2, (60, 30, 8, 4)[order]))
    spread = _log_uniform(random, 0.1, 8) / np.sqrt(places)
    favoured = random.uniform(0.3, 0.98) if random.random() < 0.4 else 0
    stay = random.uniform(0.2, 0.97) if order < 2 and random.random() < 0.35 else 0
    uniform = random.random() < (0.4 if stay or not order else 0.03)

    def new_row():
        row = np.full(places, 1 / places) if uniform or favoured else random.dirichlet([spread] * places)
        if not uniform:
            row *= 1 - favoured
            row[random.integers(places)] += favoured
        return np.cumsum(row)

    rows, cells = defaultdict(new_row), [0] * 3
    for staying, chance in zip(random.random(length) < stay, random.random(length), strict=True):
        row = rows[tuple(cells[len(cells) - order :])]
        cells.append(cells[-1] if staying else int(row.searchsorted(chance * row[-1])))
    return _evenly(random, cells[3:])


def settled(random, length):
    """A long history of a first-order source, on which counts should come to outweigh all else."""
    return markov(random, 1000 + 3 * length, orders=(0.1, 0.9, 0, 0))


def periodic(random, length):
    """A fixed round, perhaps with long stays, perhaps with slips."""
    period = random.choice([24, round(_log_uniform(random, 2, 60))], p=(0.25, 0.75))
    places = round(_log_uniform(random, 2, 30))
    pattern = np.arange(period) if random.random() < 0.2 else random.integers(places, size=period)
    if random.random() < 0.5:
        pattern = np.repeat(pattern, random.integers(1, random.integers(2, 12), period))[:period]
    cells = np.resize(pattern, length)
    slips = random.random(length) < (0 if random.random() < 0.3 else _log_uniform(random, 0.01, 0.5))
    cells[slips] = random.integers(random.choice([places, 3 * places, 1000]), size=slips.sum())
    return (HOUR, np.arange(length), cells) if period == 24 else _evenly(random, cells)


def returning(random, length):
    """Exploration and preferential return (Song et al. 2010), with some pull of recent places and paths."""
    eagerness, fading = random.uniform(0.15, 1), random.uniform(0, 0.6)
    recent, retracing = random.uniform(0, 0.4, 2) * (random.random(2) < 0.6)
    staying, tail = random.uniform(0, 0.9) * (random.random() < 0.7), random.random() < 0.5
    stays, cells, successors, places = [0], [], defaultdict(list), 1
    while len(cells) < length:
        here = stays[-1]
        dwell = 1 + int(staying * 3 * random.pareto(1.2)) if tail else random.geometric(1 - staying)
        cells += [here] * min(dwell, 40)
        if random.random() < eagerness * places**-fading:
            place, places = places, places + 1
        elif random.random() < recent:
            place = stays[-min(len(stays), 1 + random.geometric(0.4))]
        else:
            pool = successors[here] if successors[here] and random.random() < retracing else stays
            place = pool[random.integers(len(pool))]
        successors[here].append(place)
        stays.append(place)
    return _evenly(random, cells[:length])


def extreme(random, length):
    """One place, nearly one place, or never the same place twice."""
    moves = random.random(length) < random.choice([0, 0, 0.01, 0.03, 0.3, 1, 1])
    return _evenly(random, np.cumsum(moves) if random.random() < 0.6 else moves * np.arange(length))


def changing(random, length):
    """One kind of user who turns into another, in the same places or in new ones."""
    cut = int(length * random.uniform(0.2, 0.8))
    kinds = random.choice([markov, periodic, returning], 2)
    before, after = kinds[0](random, cut)[2], kinds[1](random, length - cut)[2]
    return _evenly(random, np.concatenate([before, after + random.choice([0, _SIDE])]))


def _travel(path, point, leave, pace):
    """Extend a path of (time, x, y) by a wait until `leave`, and a trip at `pace` seconds a cell."""
    now, *here = path[-1]
    leave = max(leave, now + 1)
    path += [(leave, *here), (leave + 1 + pace * np.hypot(point[0] - here[0], point[1] - here[1]), *point)]


def _daily_life(random, span):
    """A path between home, regular appointments and errands. Distances are in cells."""
    reach = _log_uniform(random, 1.5, 40)
    pace = random.uniform(300, 2400) / reach
    anchors = random.normal(0, reach, (random.integers(1, 6), 2))
    lateness, keeping = _log_uniform(random, 0.1, 2) * HOUR, random.uniform(0.5, 1)
    errands, eagerness = _log_uniform(random, 0.2, 6), random.uniform(0.2, 0.9)
    job = [(random.normal(8.5, 1.5), random.uniform(5, 10), 0)] * (random.random() < 0.65)
    week = [
        job * (day < 5)
        + [
            (random.uniform(8, 20), random.uniform(1, 3), random.integers(len(anchors)))
            for _ in range(random.poisson(0.5 if job else 1.5))
        ]
        for day in range(7)
    ]
    home, visited, known, path = (0.5, 0.5), [], 1, [(0, 0.5, 0.5)]
    for day in range(span // DAY + 1):
        plan = [
            (start * HOUR + random.normal(0, lateness), hours * HOUR, anchors[anchor])
            for start, hours, anchor in week[(day + 3) % 7]
            if random.random() < keeping
        ]
        for _ in range(random.poisson(errands * random.gamma(2, 0.5))):
            if not visited or random.random() < eagerness * known**-0.21:
                centre = anchors[0] if random.random() < 0.4 else home
                point, known = centre + random.standard_t(2, 2) * reach / 2, known + 1
            else:
                point = visited[random.integers(len(visited))]
            visited.append(point)
            plan.append((random.normal(15, 4) * HOUR, random.lognormal(8, 0.9), point))
        plan.sort(key=lambda visit: visit[0])
        for index, (start, lasting, point) in enumerate(plan):
            _travel(path, point, day * DAY + start, pace)
            free = path[-1][0] + lasting * random.lognormal(0, 0.15)
            last = index + 1 == len(plan) or day * DAY + plan[index + 1][0] > free + 1.5 * HOUR
            _travel(path, home if last else point, free, pace)
    return np.array(path)


def _observe(random, path, slot, slots):
    """The cells of a path at some moment of each slot, at times mistaken for a neighbour."""
    times = (slots + random.random(len(slots)) ** 0.3) * slot
    blur = _log_uniform(random, 0.02, 0.6) * (random.random() < 0.7)
    x, y = (
        np.interp(times, path[:, 0], path[:, axis]) + random.normal(0, blur, len(slots)) for axis in (1, 2)
    )
    return slot, slots, np.floor(x).astype(int) % _SIDE * _SIDE + np.floor(y).astype(int) % _SIDE


def tracked(random, length):
    """A person whose phone reports in every slot, but for outages."""
    slot = random.choice(SLOTS)
    gaps = np.where(random.random(length) < _log_uniform(random, 0.001, 0.2), random.zipf(1.7, length), 1)
    slots = random.integers(WEEK // slot) + np.cumsum(np.minimum(gaps, 50))
    return _observe(random, _daily_life(random, (slots[-1] + 1) * slot), slot, slots)


def calling(random, length):
    """A person seen in bursts, mostly by day and perhaps mostly on the move: call records or app pings."""
    slot, daily = random.choice(SLOTS), _log_uniform(random, 2, 25)
    span = int(min(length / daily + 2, 120) * DAY)
    path = _daily_life(random, span)
    slots = np.arange(span // slot)
    times = slots * slot
    awake = np.where(times % DAY > 7 * HOUR, 1, random.uniform(0.02, 0.5))
    moving = np.diff(np.interp(times, path[:, 0], path[:, 1]), append=0) != 0
    bursts = np.repeat(random.gamma(random.uniform(0.3, 3), size=len(slots)), random.integers(1, 6))
    rate = awake * bursts[: len(slots)] * np.where(moving, _log_uniform(random, 1, 30), 1)
    seen = random.random(len(slots)) < -np.expm1(-rate / rate.mean() * daily * slot / DAY)
    seen[0] = True
    return _observe(random, path, slot, slots[seen][:length])


def checking_in(random, length):
    """A person who announces some arrivals, and seldom those at home."""
    slot, share = random.choice(SLOTS), _log_uniform(random, 0.15, 0.9)
    arrivals = _daily_life(random, int(min(length / share / 3 + 2, 200) * DAY))[::2]
    at_home = (arrivals[:, 1] == 0.5) * random.uniform(0.5, 1)
    told = random.random(len(arrivals)) < share * (1 - at_home)
    told[0] = True
    slots, first = np.unique(arrivals[told, 0].astype(int) // slot, return_index=True)
    return slot, slots[:length], np.unique(arrivals[told, 1], return_inverse=True)[1][first][:length]


def driving(random, length):
    """A vehicle that serves a town's busy spots in shifts, or keeps to a round."""
    slot, reach = random.choice((60, 300, 300, 900, 1800)), _log_uniform(random, 1, 15)
    pace = _log_uniform(random, 0.3, 6) * slot / reach
    spots = random.standard_t(3, (random.integers(3, 40), 2)) * reach
    demand = np.arange(1, len(spots) + 1) ** -random.uniform(0.3, 1.5)
    on_round = random.random() < 0.25
    scatter = 0 if on_round else _log_uniform(random, 0.05, 1) * reach
    waiting, path = _log_uniform(random, 0.1, 3) * slot, [(0, 0, 0)]
    while path[-1][0] < (length + 1) * slot:
        spot = spots[len(path) // 2 % len(spots) if on_round else _draw(random, demand)]
        _travel(path, spot + random.normal(0, scatter, 2), path[-1][0] + waiting * random.lognormal(), pace)
    _, slots, cells = _observe(random, np.array(path), slot, np.arange(length))
    return slot, slots + np.cumsum((random.random(length) < 0.01) * random.integers(100, size=length)), cells


KINDS = {
    markov: 0.22,
    settled: 0.20,
    periodic: 0.04,
    returning: 0.09,
    extreme: 0.01,
    changing: 0.02,
    tracked: 0.14,
    calling: 0.13,
    checking_in: 0.07,
    driving: 0.08,
}
"""Each kind's share of the invented examples."""


def users(kind, count, seed):
    """`count` users of a kind, with histories from short to long."""
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    longest = 12_000 if kind is markov else 2500
    return [kind(random, round(_log_uniform(random, 60, longest))) for _ in range(count)]
