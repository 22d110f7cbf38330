// Charts over time: lines, a median within its band, and stacked shares.

import { Chart, line, xAxis, yAxis } from "./chart.js";
import { percent, plain, times, wholePercent } from "./format.js";
import { colour } from "./theme.js";

const [MINUTE, DAY] = [60, 86_400];
const SHORTEST_SPAN = MINUTE / 2;

const fromZero = (_, least, most) => [0, most > 0 ? most * 1.15 : 1];

/** Fits the values, with a least span so that noise stays flat, and never passes `ceiling`. */
export const fitted =
  (ceiling = Infinity) =>
  (_, least, most) => {
    const margin = Math.max(0.02, 0.12 * (most - least));
    return [least >= 0 ? Math.max(0, least - margin) : least - margin, Math.min(ceiling, most + margin)];
  };

/** What all timelines share. `show(time, columns, zone)` takes Unix seconds, and `drawn` makes series of columns. */
function timeline({ keys, format, tick = plain, range = fromZero, drawn = (all) => all, options, ...chart }) {
  let time, columns, zone;
  const ticks = (plot, splits, _, space, step) => {
    const parts = step >= DAY ? ["date"] : step >= MINUTE ? ["minute"] : ["minute", "second"];
    const [brief, date, minute] = [parts, ["date"], ["minute"]].map((each) => times(each, zone));
    return splits.map((split) => (step > 10 * MINUTE && minute(split) === "00:00" ? date : brief)(split));
  };
  const inner = new Chart({
    legend: keys.length > 1 ? keys : [],
    ...chart,
    options: () => ({
      padding: [10, 24, 0, 0],
      tzDate: (seconds) => (zone ? uPlot.tzDate(new Date(seconds * 1000), zone) : new Date(seconds * 1000)),
      scales: {
        x: { range: () => [Math.min(time[0], time.at(-1) - SHORTEST_SPAN), time.at(-1)] },
        y: { range },
      },
      axes: [xAxis(null, { values: ticks, space: 72 }), yAxis(tick)],
      ...options(),
    }),
    read: (index) => [
      times(["weekday", "date", "minute", ...(zone ? [] : ["second"])], zone)(time[index]),
      ...keys.map((key, column) => [key.label, format(columns[column][index])]),
    ],
  });
  const show = (...given) => {
    [time, columns, zone] = given;
    inner.show(columns[0].some((value) => value != null) ? [time, ...drawn(columns)] : null);
  };
  return { element: inner.element, show };
}

// A line of one point would be invisible.
const lonePoint = { show: (plot) => plot.data[0].length === 1, size: 6 };

export function lines({ keys, ...rest }) {
  const series = (key) =>
    line(key, { points: lonePoint, fill: keys.length > 1 ? null : colour(key.colour, 0.1) });
  return timeline({ keys, ...rest, options: () => ({ series: [{}, ...keys.map(series)] }) });
}

/** Columns: the 90th percentile, the median, the 10th. */
export function band(rest) {
  const median = { label: "Median", colour: "blue", texture: "line" };
  const edge = () => ({ stroke: colour("blue", 0.35), width: 1, pxAlign: 0, points: { show: false } });
  return timeline({
    keys: [{ label: "90th percentile" }, median, { label: "10th percentile" }],
    legend: [median, { label: "Middle 80% of users", colour: "blue", texture: "pale" }],
    blank: "No user has warmed up yet",
    ...rest,
    options: () => ({
      series: [{}, edge(), line(median, { points: lonePoint }), edge()],
      bands: [{ series: [1, 3], fill: colour("blue", 0.14) }],
    }),
  });
}

const STROKES = { rising: [0, 1, 1, 0], falling: [0, 0, 1, 1], upright: [0.5, 0, 0.5, 1] };

/** The canvas's counterpart of a swatch. */
function texture(key) {
  if (!STROKES[key.texture]) return colour(key.colour, 0.55);
  const side = Math.round(6 * devicePixelRatio);
  const pen = new OffscreenCanvas(side, side).getContext("2d");
  const [fromX, fromY, toX, toY] = STROKES[key.texture].map((share) => share * side);
  pen.fillStyle = colour(key.colour, 0.3);
  pen.fillRect(0, 0, side, side);
  pen.strokeStyle = colour(key.colour);
  pen.lineWidth = devicePixelRatio;
  pen.moveTo(fromX, fromY);
  pen.lineTo(toX, toY);
  pen.stroke();
  return pen.createPattern(pen.canvas, "repeat");
}

/** Columns are shares that add up to 1, from the bottom up. */
export function stack({ keys, ...rest }) {
  const piled = (columns) =>
    columns.map((column, top) =>
      column.map((share, at) =>
        share === null ? null : columns.slice(0, top + 1).reduce((sum, each) => sum + each[at], 0),
      ),
    );
  const series = (key) => ({ width: 0, fill: texture(key), points: { show: false } });
  return timeline({
    keys,
    format: percent,
    tick: wholePercent,
    range: [0, 1],
    drawn: piled,
    ...rest,
    options: () => ({
      series: [{}, ...keys.map(series)],
      bands: keys.slice(1).map((_, below) => ({ series: [below + 2, below + 1] })),
    }),
  });
}
