// A user's places as a strip for each day, from midnight to midnight.

import { el, fill } from "./dom.js";
import { counted, percent, times } from "./format.js";
import { quoted, table } from "./parts.js";

const [HOUR, DAY] = [3600, 86_400];
const MOST_DAYS = 31;
const MOST_ROWS = 300;
const LOOKS = ["blue", "green", "amber", "violet", "teal", "red"];
const ELSEWHERE = { letter: "·", look: "grey" };

// An observation's time carries the service's zone. Read as UTC, it gives that zone's clock in any browser.
const localSeconds = (time) => Date.parse(`${time.slice(0, 19)}Z`) / 1000;
const [dayText, hourText] = [["weekday", "date"], ["minute"]].map((parts) => times(parts, "UTC"));

/** Runs of observations at one cell with no gap. Without slots, one lasts until the next, for an hour at most. */
function visitsOf({ observations, slot }) {
  const visits = [];
  const starts = observations.map(({ time }) => localSeconds(time));
  observations.forEach(({ cell, first_visit }, index) => {
    const start = starts[index];
    const end = slot ? start + slot : Math.max(start, Math.min(starts[index + 1] ?? Infinity, start + HOUR));
    const last = visits.at(-1);
    if (last?.cell === cell && last.end >= start) last.end = end;
    else visits.push({ cell, start, end, isFirst: first_visit });
  });
  return visits;
}

/** The most visited cells, each with a letter, a colour and its share. */
function placesOf({ observations }) {
  const counts = new Map();
  for (const { cell } of observations) counts.set(cell, (counts.get(cell) ?? 0) + 1);
  const leading = [...counts].sort((one, other) => other[1] - one[1]).slice(0, LOOKS.length);
  const place = (count, rank) => ({
    letter: "ABCDEF"[rank],
    look: LOOKS[rank],
    share: count / observations.length,
  });
  return new Map(leading.map(([cell, count], rank) => [cell, place(count, rank)]));
}

const span = ({ start, end }) => `${dayText(start)} ${hourText(start)}–${hourText(end)}`;

function dayRow(midnight, visits, places) {
  const block = (visit) => {
    const { letter, look } = places.get(visit.cell) ?? ELSEWHERE;
    const [start, end] = [Math.max(visit.start - midnight, 0), Math.min(visit.end - midnight, DAY)];
    const attributes = {
      title: `${visit.cell}\n${span(visit)}${visit.isFirst ? "\nFirst visit" : ""}`,
      style: { left: `${(100 * start) / DAY}%`, width: `${(100 * (end - start)) / DAY}%` },
    };
    const isFirst = visit.isFirst && visit.start >= midnight;
    return el(`span.visit.${look}${isFirst ? ".first" : ""}`, attributes, el("span", {}, letter));
  };
  const today = visits.filter(
    ({ start, end }) => start < midnight + DAY && (end > midnight || start === midnight),
  );
  return [el("span.day", {}, dayText(midnight)), el("div.hours", {}, today.map(block))];
}

function legend(places) {
  const key = ({ letter, look }, ...text) => el("li", {}, el(`span.key.${look}`, {}, letter), text);
  return [
    [...places].map(([cell, place]) => key(place, el("b", {}, quoted(cell)), percent(place.share))),
    key(ELSEWHERE, "Elsewhere"),
    key({ letter: "", look: "grey.first" }, "First visit"),
  ];
}

function visitTable(visits) {
  const row = (visit) => [span(visit), quoted(visit.cell), visit.isFirst && "First visit"];
  return table({ When: "", Cell: ".id", "": "" }, visits.slice(-MOST_ROWS).reverse().map(row));
}

export function strip() {
  const days = el("div.strip", {
    role: "img",
    "aria-label": "Places by day and hour. A table of them follows.",
  });
  const [keys, extent, rows] = [el("ul.legend"), el("p.rule"), el("div.scrolls", { tabindex: 0 })];
  const element = el(
    "div",
    {},
    days,
    keys,
    extent,
    el("details", {}, el("summary", {}, "Latest visits as a table"), rows),
  );
  const show = (trail) => {
    const [visits, places] = [visitsOf(trail), placesOf(trail)];
    const [oldest, newest] = [visits[0].start, localSeconds(trail.observations.at(-1).time)].map((time) =>
      Math.floor(time / DAY),
    );
    const first = Math.max(oldest, newest - MOST_DAYS + 1);
    const hours = ["00", "03", "06", "09", "12", "15", "18", "21"].map((hour) => el("span", {}, hour));
    const dayRows = Array.from({ length: newest - first + 1 }, (_, day) =>
      dayRow((first + day) * DAY, visits, places),
    );
    const isCut = first > oldest || trail.total > trail.observations.length;
    fill(days, el("span"), el("div.clock", {}, hours), dayRows);
    fill(keys, legend(places));
    fill(extent, isCut && `This is the newest part of a window of ${counted(trail.total, "observation")}.`);
    fill(rows, visitTable(visits));
  };
  return { element, show };
}
