// The whole population: its size and intake, its distributions, and how they move.

import { get } from "./api.js";
import { el, fill } from "./dom.js";
import { amount, bits, compact, counted, fixed2, fixed3, percent, whole } from "./format.js";
import { histogram } from "./histogram.js";
import { GATES, badge, meter, nothing, panel, swatch, table, tiles } from "./parts.js";
import { link } from "./route.js";
import { band, fitted, lines, stack } from "./timelines.js";

const MEASURES = [
  {
    name: "pi_max",
    title: "Π_max",
    note: "The limit on accuracy. Higher is more predictable.",
    format: fixed3,
    most: 1,
  },
  { name: "entropy", title: "Entropy", note: "Bits of surprise in each observation.", format: bits },
  {
    name: "routine_gap",
    title: "Routine gap",
    note: "Bits of entropy that novelty does not explain.",
    format: bits,
  },
];
const STATUSES = {
  ready: ["green", "✓", "Ready"],
  not_ready: ["amber", "!", "Not ready"],
  missing: ["red", "✕", "Missing"],
};

const wholeTick = (value) => (Number.isInteger(value) ? compact(value) : "");

function counter(label, colour, format = whole, tick = wholeTick) {
  return lines({ label, format, tick, height: 160, keys: [{ label, colour, texture: "line" }] });
}

function firstSteps() {
  const event = `{"user": "u1", "time": "${new Date().toISOString().slice(0, 19)}Z", "cell": "A17"}`;
  const base = new URL(".", location).href.slice(0, -1);
  return el(
    "section.panel.span-12.first-steps",
    { hidden: true },
    el("h2", {}, "No users yet"),
    el("p", {}, "They appear here once their first events are published. Send one, or replay a file:"),
    el("pre", {}, `curl ${base}/v1/events --json '${event}'\nstreamproc replay trace.csv --to ${base}`),
  );
}

function headlines({ users, events, events_per_second, lag, rejects, changed, gates, distributions }) {
  const rejected = Object.values(rejects).reduce((sum, count) => sum + count, 0);
  const rejectedShare = rejected / (rejected + events);
  const { p10, median, p90 } = distributions.pi_max;
  return {
    Users: [whole(users), `${whole(gates.warming_up)} warming up`],
    "Events a second": [amount(events_per_second), `${compact(events)} since the start`],
    Lag: [whole(lag), "events waiting"],
    Rejected: [
      whole(rejected),
      rejected
        ? `${rejectedShare < 0.001 ? "under 0.1%" : percent(rejectedShare)} of records`
        : "none so far",
    ],
    "Median Π_max": [
      fixed3(median),
      median === null ? "no one warmed up" : `80% are ${fixed2(p10)} to ${fixed2(p90)}`,
    ],
    "Routine changed": [whole(changed), el("a", { href: link("users", { order: "changed" }) }, "See who")],
  };
}

function gateTable({ gates, users }) {
  const row = ([name, gate]) => [
    [swatch(gate), gate.label],
    whole(gates[name]),
    percent(gates[name] / users),
  ];
  return table({ Gate: "", Users: ".number", Share: ".number" }, Object.entries(GATES).map(row));
}

function rejectTable({ rejects }) {
  const most = Math.max(...Object.values(rejects));
  const row = ([reason, count]) => [el("code", {}, reason), meter(count / most, "red"), whole(count)];
  if (!(most > 0)) return nothing("No record has been rejected");
  return table({ Reason: "", "": ".wide", Records: ".number" }, Object.entries(rejects).map(row));
}

function workerTable({ workers }) {
  const row = (worker) => [
    worker.url.replace(/^http:\/\//, ""),
    [badge(...STATUSES[worker.status]), worker.cause && el("small", {}, worker.cause)],
    whole(worker.shards),
    whole(worker.users),
    amount(worker.events_per_second),
    whole(worker.lag),
  ];
  const figures = {
    Shards: ".number.optional",
    Users: ".number",
    "Events/s": ".number.optional",
    Lag: ".number.optional",
  };
  return table({ Worker: ".id", Status: "", ...figures }, workers.map(row));
}

export function populationView() {
  const welcome = firstSteps();
  const figures = tiles("Users", "Events a second", "Lag", "Rejected", "Median Π_max", "Routine changed");
  const measures = MEASURES.map((measure) => ({
    ...measure,
    now: histogram(measure.title, 160),
    past: band({
      label: `${measure.title} over time`,
      format: measure.format,
      range: fitted(measure.most),
      height: 140,
    }),
  }));
  const shares = stack({
    label: "Gate shares over time",
    keys: Object.values(GATES),
    legend: [],
    height: 160,
  });
  const counters = {
    changed: counter("Users", "violet"),
    events_per_second: counter("Events a second", "blue", amount, compact),
    lag: counter("Events waiting", "amber"),
    rejects_per_second: counter("Rejects a second", "red", amount, compact),
  };
  const [gates, rejects, workers] = [el("div"), el("div"), el("div")];
  const element = el(
    "div.grid",
    {},
    welcome,
    figures.element,
    measures.map(({ title, note, now, past }) => panel(4, title, note, now.element, past.element)),
    panel(
      8,
      "Gate",
      "What each user’s published estimate says to do.",
      el("div.beside", {}, shares.element, gates),
    ),
    panel(
      4,
      "Routine changed",
      "Users whose last three days were mostly at new places.",
      counters.changed.element,
    ),
    panel(4, "Events a second", null, counters.events_per_second.element),
    panel(4, "Lag", null, counters.lag.element),
    panel(4, "Rejects a second", null, counters.rejects_per_second.element),
    panel(8, "Workers", null, workers),
    panel(4, "Rejects by reason", null, rejects),
  );

  function show(population, history) {
    welcome.hidden = population.users > 0 || population.workers.some((worker) => worker.status !== "ready");
    figures.show(headlines(population));
    for (const { name, format, now, past } of measures) {
      const [distribution, { p90, median, p10 }] = [population.distributions[name], history.bands[name]];
      now.show(distribution, distribution.median, `median ${format(distribution.median)}`);
      past.show(history.time, [p90, median, p10]);
    }
    const share = (count, step) => (history.users[step] ? count / history.users[step] : null);
    shares.show(
      history.time,
      Object.keys(GATES).map((gate) => history.gates[gate].map(share)),
    );
    for (const [name, chart] of Object.entries(counters)) chart.show(history.time, [history[name]]);
    fill(gates, gateTable(population));
    fill(rejects, rejectTable(population));
    fill(workers, workerTable(population));
  }

  return {
    element,
    hasPeriod: true,
    title: () => "Population",
    subtitle: ({ workers, settings }) =>
      `${counted(workers.length, "worker")} · slot ${settings.slot} · window ${settings.window} · published every ${settings.publish_every}`,
    load: ({ task, period }) => get("population/history", { task, period }),
    show,
  };
}
