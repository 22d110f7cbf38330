// What is on show lives in the address, after the #, so that Back and bookmarks work and no id reaches a log.

import { queryOf } from "./api.js";

export const PERIODS = { "5m": "5 minutes", "1h": "hour", "24h": "24 hours", "14d": "14 days" };

/** `{ view, task, period, … }` */
export function route() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const period = Object.hasOwn(PERIODS, parameters.period) ? parameters.period : "5m";
  return { ...parameters, view: view || "population", period };
}

function address({ view, period, ...parameters }) {
  return `#/${view}?${queryOf({ ...parameters, period: period === "5m" ? null : period })}`.replace(
    /\?$/,
    "",
  );
}

/** The address of another view, with the same task and period. */
export function link(view, parameters = {}) {
  const { task, period } = route();
  return address({ view, ...parameters, task, period });
}

/** Change some parameters of this view, without a step in the browser's history. */
export function adjust(parameters) {
  location.replace(address({ ...route(), ...parameters }));
}
