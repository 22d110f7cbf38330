// The pieces that the views are made of.

import { el, fill, typeset } from "./dom.js";

/** Each has a sign and a texture of its own, so that none is told by colour alone. */
export const GATES = {
  act: { label: "Act", sign: "●", colour: "green", texture: "solid" },
  act_if_idle: { label: "Act if idle", sign: "◐", colour: "amber", texture: "rising" },
  hold: { label: "Hold", sign: "■", colour: "violet", texture: "falling" },
  warming_up: { label: "Warming up", sign: "○", colour: "grey", texture: "upright" },
};

export function badge(colour, sign, label) {
  return el(`span.badge.${colour}`, {}, el("span", { "aria-hidden": "true" }, sign), label);
}

export const gateBadge = (gate) => badge(GATES[gate].colour, GATES[gate].sign, GATES[gate].label);

/** A panel that takes `columns` of the twelve on a wide screen. */
export function panel(columns, title, note, ...content) {
  const heading = el("header", {}, el("h2", {}, typeset(title)), note && el("p", {}, typeset(note)));
  return el(`section.panel.span-${columns}`, { "aria-label": title }, heading, content);
}

/** A row of headline figures. Gives the element, and `show({ title: [value, note] })`. */
export function tiles(...titles) {
  const slots = new Map(titles.map((title) => [title, [el("dd.figure"), el("dd.note")]]));
  const tile = (title) =>
    el("div.panel", { "data-tile": title }, el("dt", {}, typeset(title)), slots.get(title));
  const show = (figures) => {
    for (const [title, contents] of Object.entries(figures)) {
      slots.get(title).forEach((slot, index) => fill(slot, contents[index]));
    }
  };
  return { element: el("dl.tiles", {}, titles.map(tile)), show };
}

/** Radio buttons that look like one control. `options` maps values to labels. */
export function choice(name, options, onChoice) {
  const option = ([value, label]) =>
    el("label", {}, el("input", { type: "radio", name, value, onchange: () => onChoice(value) }), label);
  const element = el(
    "div.choice",
    { role: "radiogroup", "aria-label": name },
    Object.entries(options).map(option),
  );
  const show = (chosen, offered = Object.keys(options)) => {
    for (const input of element.querySelectorAll("input")) {
      input.checked = input.value === chosen;
      input.parentElement.hidden = !offered.includes(input.value);
    }
  };
  return { element, show };
}

/** `columns` maps each heading to its cells' classes, such as ".number". A row's first cell heads it. */
export function table(columns, rows) {
  const classes = Object.values(columns);
  const heading = (title, index) =>
    title ? el(`th${classes[index]}`, { scope: "col" }, typeset(title)) : el(`td${classes[index]}`);
  const cell = (content, index) =>
    index ? el(`td${classes[index]}`, {}, content) : el(`th${classes[0]}`, { scope: "row" }, content);
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, Object.keys(columns).map(heading))),
    el(
      "tbody",
      {},
      rows.map((row) => el("tr", {}, row.map(cell))),
    ),
  );
}

/** A bar beside a figure that says the same. */
export function meter(share, colour = "blue") {
  const bar = el(`span.${colour}`, { style: { width: `${100 * (share || 0)}%` } });
  return el("span.meter", { "aria-hidden": "true" }, bar);
}

export const swatch = ({ colour, texture }) =>
  el(`span.swatch.${colour}.${texture}`, { "aria-hidden": "true" });

export const nothing = (text) => el("p.nothing", {}, text);

/** Someone else's text, which must not turn the text around it from left to right. */
export const quoted = (text) => el("bdi", {}, text);
