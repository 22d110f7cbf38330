// The population's distribution of one measure, with one value marked on it.

import { Chart, mark, xAxis, yAxis } from "./chart.js";
import { compact, percent, plain, whole } from "./format.js";
import { colour } from "./theme.js";

const MOST_BARS = 40;
const BINS_IN_A_BAR = [1, 2, 4, 5];
// The ends move in whole steps, so that the axis holds still from one refresh to the next.
const BINS_IN_A_STEP = 10;

/** The stretch of a distribution that is in use, as wider bars. */
function barsOf({ low, width, counts }, marked) {
  const markedBin = Math.max(0, Math.min(counts.length - 1, Math.ceil((marked - low) / width) - 1));
  const used = (count, bin) => count > 0 || bin === markedBin;
  const ends = (step) => [
    Math.floor(counts.findIndex(used) / step) * step,
    Math.ceil((counts.findLastIndex(used) + 1) / step) * step,
  ];
  const [first, last] = ends(BINS_IN_A_STEP);
  const size = BINS_IN_A_BAR.find((bins) => (last - first) / bins <= MOST_BARS);
  const [start, end] = ends(size === 4 ? 2 * BINS_IN_A_STEP : BINS_IN_A_STEP);
  return Array.from({ length: (end - start) / size }, (_, bar) => {
    const bin = start + bar * size;
    const users = counts.slice(bin, bin + size).reduce((sum, count) => sum + count);
    return { from: low + bin * width, to: low + (bin + size) * width, users };
  });
}

export function histogram(label, height) {
  let bars = [];
  let total, marker;
  const chart = new Chart({
    label: `Users by ${label}`,
    height,
    blank: "No user has warmed up yet",
    options: () => ({
      padding: [22, 14, 0, 0],
      scales: {
        x: { time: false, range: () => [bars[0].from, bars.at(-1).to] },
        y: { range: (_, least, most) => [0, most * 1.05] },
      },
      axes: [xAxis(plain), yAxis((users) => (Number.isInteger(users) ? compact(users) : ""))],
      series: [
        {},
        {
          fill: colour("blue", 0.8),
          width: 0,
          points: { show: false },
          paths: uPlot.paths.bars({ size: [0.86, Infinity], radius: 0.2 }),
        },
      ],
      hooks: { draw: [(plot) => mark(plot, ...marker)] },
    }),
    read: (index) => {
      const { from, to, users } = bars[index];
      return [`${plain(from)} to ${plain(to)}`, ["Users", whole(users)], ["Share", percent(users / total)]];
    },
  });
  const show = (distribution, value, text) => {
    total = distribution.counts.reduce((sum, count) => sum + count);
    if (!total) return chart.show(null);
    bars = barsOf(distribution, value);
    marker = [value, text];
    chart.show([bars.map((bar) => (bar.from + bar.to) / 2), bars.map((bar) => bar.users)]);
  };
  return { element: chart.element, show };
}
