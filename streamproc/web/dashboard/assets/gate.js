// Whether the gate is right: confidence against hits, and cost against never and always predicting.

import { get } from "./api.js";
import { Chart, line, mark, xAxis, yAxis } from "./chart.js";
import { el, fill } from "./dom.js";
import { compact, fixed2, fixed3, percent, plain, whole, wholePercent } from "./format.js";
import { meter, panel, table, tiles } from "./parts.js";
import { PERIODS, route } from "./route.js";
import { colour } from "./theme.js";
import { fitted, lines } from "./timelines.js";

const NO_OUTCOMES = "No forecast has met its outcome in this period";
const FEW_FORECASTS = 30;

function reliabilityPlot() {
  const observed = { label: "Observed", colour: "blue", texture: "line" };
  const ideal = { label: "Perfect calibration", colour: "grey", texture: "dashed" };
  let tenths = [];
  const diagonal = ({ ctx, bbox }) => {
    const { stroke, dash } = line(ideal);
    ctx.save();
    Object.assign(ctx, { strokeStyle: stroke, lineWidth: 1.5 * devicePixelRatio }).setLineDash(dash);
    ctx.stroke(new Path2D(`M${bbox.left} ${bbox.top + bbox.height}l${bbox.width} ${-bbox.height}`));
    ctx.restore();
  };
  const dots = (plot) => {
    const most = Math.max(...tenths.map((tenth) => tenth.forecasts));
    plot.ctx.save();
    plot.ctx.setLineDash([]);
    for (const { confidence, accuracy, forecasts } of tenths) {
      const [dot, radius] = [new Path2D(), (3.5 + 8 * Math.sqrt(forecasts / most)) * devicePixelRatio];
      dot.arc(
        plot.valToPos(confidence, "x", true),
        plot.valToPos(accuracy, "y", true),
        radius,
        0,
        2 * Math.PI,
      );
      plot.ctx.fillStyle = colour(forecasts < FEW_FORECASTS ? "panel" : "blue");
      plot.ctx.strokeStyle = colour("blue");
      plot.ctx.fill(dot);
      plot.ctx.stroke(dot);
    }
    plot.ctx.restore();
  };
  const chart = new Chart({
    label: "Accuracy by confidence",
    height: 270,
    legend: [observed, ideal],
    blank: NO_OUTCOMES,
    options: () => ({
      padding: [14, 18, 0, 0],
      scales: { x: { time: false, range: [0, 1] }, y: { range: [0, 1] } },
      axes: [xAxis(wholePercent, { label: "Stated confidence" }), yAxis(wholePercent, { space: 44 })],
      series: [{}, line(observed)],
      hooks: { drawAxes: [diagonal], draw: [dots] },
    }),
    read: (index) => {
      const { low, high, confidence, accuracy, forecasts } = tenths[index];
      const title = `Confidence ${wholePercent(low)} to ${wholePercent(high)}`;
      return [
        title,
        ["Stated", percent(confidence)],
        ["Right", percent(accuracy)],
        ["Forecasts", whole(forecasts)],
      ];
    },
  });
  const show = ({ reliability }) => {
    tenths = reliability.filter((tenth) => tenth.forecasts);
    chart.show([tenths.map((tenth) => tenth.confidence), tenths.map((tenth) => tenth.accuracy)]);
  };
  return { element: chart.element, show };
}

function costPlot() {
  const keys = [
    { label: "Acting above the threshold", colour: "blue", texture: "line" },
    { label: "Always predicting", colour: "amber", texture: "dashed" },
    { label: "Never predicting", colour: "grey", texture: "dotted" },
  ];
  let columns, threshold;
  const chart = new Chart({
    label: "Cost by threshold",
    height: 270,
    legend: keys,
    blank: NO_OUTCOMES,
    options: () => ({
      padding: [22, 18, 0, 0],
      scales: { x: { time: false, range: [0, 1] }, y: { range: (_, least, most) => [0, most * 1.1 || 1] } },
      axes: [xAxis(wholePercent, { label: "Confidence threshold" }), yAxis(compact, { space: 44 })],
      series: [{}, ...keys.map((key) => line(key))],
      hooks: { draw: [(plot) => mark(plot, threshold, `acts above ${wholePercent(threshold)}`)] },
    }),
    read: (index) => [
      `Threshold ${percent(columns[0][index])}`,
      ...keys.map((key, series) => [key.label, fixed2(columns[series + 1][index])]),
    ],
  });
  const show = (calibration) => {
    const { cost_by_threshold: costs, always, never, forecasts } = calibration;
    const thresholds = costs.map((_, step) => step / (costs.length - 1));
    columns = [thresholds, costs, costs.map(() => always.cost), costs.map(() => never.cost)];
    threshold = calibration.threshold;
    chart.show(forecasts ? columns : null);
  };
  return { element: chart.element, show };
}

/** A slider and a number that move together. Its value is null until the reader sets one. */
function costControl(label, onChange) {
  let value = null;
  const oninput = ({ target }) => {
    if (!target.validity.valid) return;
    value = (target === slider ? number : slider).value = target.valueAsNumber;
    onChange();
  };
  const number = el("input", { type: "number", min: 0, max: 1e12, step: "any", required: true, oninput });
  const slider = el("input", { type: "range", min: 0, "aria-label": label, oninput });
  return {
    element: el("div.cost", {}, el("label", {}, label, number), slider),
    value: () => value,
    reset: () => {
      value = null;
      number.value = "";
    },
    showDefault: (cost, greatestCost) => {
      slider.step = 10 ** (Math.floor(Math.log10(greatestCost)) - 1);
      slider.max = 5 * greatestCost;
      if (value === null && document.activeElement !== number) number.value = slider.value = cost;
    },
  };
}

function policyTable({ never, always, gate, running_gate, threshold }, isTrial) {
  const policies = [
    ["Never predict", never, "grey"],
    ["Always predict", always, "amber"],
    ["The gate as it runs", running_gate, "blue"],
    ...(isTrial ? [[`A gate at ${wholePercent(threshold)}`, gate, "blue"]] : []),
  ];
  const most = Math.max(...policies.map(([, policy]) => policy.cost));
  const row = ([name, { acted, cost }, look]) => [
    name,
    percent(acted),
    meter(cost / most, look),
    fixed2(cost),
  ];
  return table({ Policy: "", "Acts on": ".number", "": ".wide", Cost: ".number" }, policies.map(row));
}

function headlines({
  forecasts,
  accuracy,
  confidence,
  pi_max,
  calibration_error,
  running_gate,
  never,
  always,
}) {
  return {
    "Forecasts scored": [whole(forecasts), `in the last ${PERIODS[route().period]}`],
    Accuracy: [percent(accuracy), "of those forecasts"],
    Π_max: [percent(pi_max), "their users’ mean limit"],
    Confidence: [percent(confidence), "stated, on average"],
    "Calibration error": [fixed3(calibration_error), "0 is perfect"],
    "Gate’s cost": [fixed2(running_gate.cost), `never ${fixed2(never.cost)} · always ${fixed2(always.cost)}`],
  };
}

export function gateView(refresh) {
  const figures = tiles(
    "Forecasts scored",
    "Accuracy",
    "Π_max",
    "Confidence",
    "Calibration error",
    "Gate’s cost",
  );
  const [reliability, costs, policies] = [reliabilityPlot(), costPlot(), el("div")];
  const [miss, hold] = ["Cost of a miss", "Cost of holding back"].map((label) => costControl(label, refresh));
  const onclick = () => {
    miss.reset();
    hold.reset();
    refresh();
  };
  const reset = el("button", { type: "button", onclick }, "Use the service’s costs");
  const limits = lines({
    label: "Accuracy beside Π_max over time",
    keys: [
      { label: "Π_max", colour: "violet", texture: "dashed" },
      { label: "Recent accuracy", colour: "blue", texture: "line" },
    ],
    format: percent,
    tick: (share) => `${plain(100 * share)}%`,
    range: fitted(1),
    height: 270,
  });
  const element = el(
    "div.grid",
    {},
    figures.element,
    panel(
      6,
      "Reliability",
      `How often forecasts were right. Dots grow with their number; hollow is under ${FEW_FORECASTS}.`,
      reliability.element,
    ),
    panel(
      6,
      "Accuracy beside Π_max",
      "Means over users. Π_max describes a user, and is not a confidence.",
      limits.element,
    ),
    panel(
      6,
      "Cost by threshold",
      "The mean cost of a decision. Lower is better, and a hit costs nothing.",
      costs.element,
    ),
    panel(
      6,
      "Try other costs",
      "Replays the period’s forecasts. The service is not changed.",
      el("div.costs", {}, miss.element, hold.element),
      policies,
      reset,
    ),
  );

  function show({ settings }, [calibration, history]) {
    const greatestCost = Math.max(settings.miss_cost, settings.hold_cost) || 1;
    miss.showDefault(settings.miss_cost, greatestCost);
    hold.showDefault(settings.hold_cost, greatestCost);
    const isTrial =
      calibration.miss_cost !== settings.miss_cost || calibration.hold_cost !== settings.hold_cost;
    figures.show(headlines(calibration));
    reliability.show(calibration);
    costs.show(calibration);
    fill(policies, policyTable(calibration, isTrial));
    limits.show(history.time, [history.bands.pi_max.mean, history.bands.hit_rate.mean]);
  }

  return {
    element,
    hasPeriod: true,
    title: () => "Is the gate right?",
    subtitle: () => "Each forecast is scored before its outcome is learned.",
    load: ({ task, period }) =>
      Promise.all([
        get("population/calibration", { task, period, miss_cost: miss.value(), hold_cost: hold.value() }),
        get("population/history", { task, period }),
      ]),
    show,
  };
}
