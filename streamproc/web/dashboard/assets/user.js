// One user: where they go, how predictable they are and why, and what the gate says now.

import { get } from "./api.js";
import { el, fill } from "./dom.js";
import { bits, fixed3, percent, times, whole, wholePercent } from "./format.js";
import { histogram } from "./histogram.js";
import { badge, gateBadge, meter, nothing, panel, quoted, swatch, table, tiles } from "./parts.js";
import { link, route } from "./route.js";
import { askForToken } from "./sign-in.js";
import { strip } from "./strip.js";
import { fitted, lines } from "./timelines.js";

const PROXIES = {
  stationarity: ["Stationarity", "How often the user stays put. Higher is easier."],
  regularity: ["Regularity", "How often the place is a known one. Higher is easier."],
  diversity: ["Diversity", "How many of the routes are distinct. Lower is easier."],
};
const REASONS = {
  act: "A miss is unlikely enough that acting costs less than holding back.",
  act_if_idle: "Acting pays only while there is capacity to spare.",
  hold: "Holding back costs less than the risk of a miss.",
  warming_up: "The gate holds until there are enough observations.",
};
const PARTS = [
  { label: "Novelty", colour: "amber", texture: "rising" },
  { label: "Routine", colour: "blue", texture: "solid" },
];

const above = (rank) =>
  rank === null ? "not ranked" : `above ${wholePercent(Math.floor(100 * rank) / 100)} of users`;

const changeBadge = (share) => badge("violet", "↷", `Routine changed: ${wholePercent(share)} at new places`);

function headlines({ measures, ranks }) {
  return {
    Π_max: [fixed3(measures.pi_max), above(ranks.pi_max)],
    "Recent accuracy": [percent(measures.hit_rate), above(ranks.hit_rate)],
    Entropy: [bits(measures.entropy), above(ranks.entropy)],
    "Routine gap": [bits(measures.routine_gap), above(ranks.routine_gap)],
    Observations: [whole(measures.n), "in the window"],
    Places: [whole(measures.distinct), "distinct"],
  };
}

function decision({ gate, expired, cell, places, measures }) {
  const row = (place) => [quoted(place.cell), meter(place.probability), percent(place.probability)];
  const fact = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return [
    el("p.decision", {}, gateBadge(expired ? "hold" : gate)),
    el("p.rule", {}, expired ? "The estimate has expired, as no recent event has come." : REASONS[gate]),
    places.length
      ? table({ "Likely next": ".id", "": ".wide", Chance: ".number" }, places.map(row))
      : nothing("No candidate yet"),
    el(
      "dl.facts",
      {},
      fact("Last seen at", quoted(cell)),
      fact("Chance of somewhere new", percent(measures.explore)),
    ),
  ];
}

function split(title, values, format) {
  const piece = (part, index) =>
    el(`span.swatch.${part.colour}.${part.texture}`, {
      style: { flexGrow: 1000 * Math.max(0, values[index]) },
    });
  const key = (part, index) => el("li", {}, swatch(part), part.label, el("b", {}, format(values[index])));
  return el(
    "div.split",
    {},
    el("h3", {}, title),
    el("div.pieces", {}, PARTS.map(piece)),
    el("ul.legend", {}, PARTS.map(key)),
  );
}

function splits({ measures }) {
  return [
    split("Observations", [measures.novelty, 1 - measures.novelty], percent),
    split("Entropy", [measures.baseline_entropy, measures.routine_gap], bits),
  ];
}

function course(label, colour, format, most) {
  const keys = [{ label, colour, texture: "line" }];
  return lines({ label: `${label} through the window`, keys, format, range: fitted(most) });
}

/** A request's reply, or null if it is refused with one of `statuses`. */
const unless = (statuses, request) =>
  request.catch((refusal) => (statuses.includes(refusal.status) ? null : Promise.reject(refusal)));

export function userView() {
  const figures = tiles("Π_max", "Recent accuracy", "Entropy", "Routine gap", "Observations", "Places");
  const [summary, now, shares, places] = [el("p.panel.span-12.summary"), el("div"), el("div"), strip()];
  const locked = nothing([
    "Past places need the trail token.",
    el("button", { type: "button", onclick: () => askForToken() }, "Use another token"),
  ]);
  const [limit, entropy] = [course("Π_max", "blue", fixed3, 1), course("Entropy", "violet", bits)];
  const proxies = Object.entries(PROXIES).map(([name, [title, note]]) => {
    const [chart, unranked] = [histogram(title, 160), nothing("It has no meaning for this task")];
    return { name, chart, unranked, element: panel(4, title, note, chart.element, unranked) };
  });
  const known = el(
    "div.grid",
    {},
    summary,
    figures.element,
    panel(8, "Places by day and hour", null, places.element, locked),
    panel(4, "Prediction and decision", null, now),
    panel(4, "Π_max through the window", "Of the observations up to each time.", limit.element),
    panel(
      4,
      "Entropy through the window",
      "In bits. A rise means that the routine has loosened.",
      entropy.element,
    ),
    panel(4, "Novelty and routine", "Novelty is first visits; routine is the rest.", shares),
    proxies.map((proxy) => proxy.element),
  );
  const [element, unknown] = [el("div"), el("section.panel")];
  let observations = 0;

  function load({ id = "", task }) {
    const path = `users/${encodeURIComponent(id)}`;
    return Promise.all([
      unless([404], get(`${path}/profile`, { task })),
      unless([403, 404], get(`${path}/trail`)),
    ]);
  }

  function show({ distributions, settings }, [profile, trail]) {
    const shown = profile ? known : unknown;
    if (!shown.parentNode) element.replaceChildren(shown);
    if (!profile) {
      const search = el("a", { href: link("users", { search: route().id }) }, "Search for similar ids");
      return fill(
        unknown,
        nothing(["No such user: never seen, idle for longer than the window, or erased.", search]),
      );
    }
    observations = trail?.total ?? profile.measures.n;
    fill(
      summary,
      el("span", {}, profile.explanation),
      profile.changed !== null && changeBadge(profile.changed),
    );
    figures.show(headlines(profile));
    places.element.hidden = !trail;
    locked.hidden = Boolean(trail);
    if (trail) places.show(trail);
    fill(now, decision(profile));
    fill(shares, splits(profile));
    limit.show(profile.course.time, [profile.course.pi_max], settings.timezone);
    entropy.show(profile.course.time, [profile.course.entropy], settings.timezone);
    for (const { name, chart, unranked } of proxies) {
      const [value, rank] = [profile.measures[name], profile.ranks[name]];
      chart.element.hidden = value === null;
      unranked.hidden = value !== null;
      if (value !== null)
        chart.show(distributions[name], value, `this user ${fixed3(value)}, ${above(rank)}`);
    }
  }

  return {
    element,
    tab: "users",
    title: ({ id = "" }) => ["User ", quoted(id)],
    subtitle: ({ settings }, [profile]) => {
      if (!profile) return "";
      const asOf = times(
        ["weekday", "date", "year", "minute"],
        settings.timezone,
      )(Date.parse(profile.as_of) / 1000);
      return `As of ${asOf} · times are in ${settings.timezone}`;
    },
    // The service reads the whole window each time.
    pause: () => observations / 20,
    load,
    show,
  };
}
