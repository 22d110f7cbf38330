// A uPlot chart that follows its panel's width and the theme, and can be read by pointer, keys or screen reader.

import { el, fill, typeset } from "./dom.js";
import { swatch } from "./parts.js";
import { colour } from "./theme.js";

const DASHES = { line: [], dashed: [7, 4], dotted: [2, 3] };
const font = (pixels) => `${pixels}px ${getComputedStyle(document.body).fontFamily}`;

/** A series drawn as a line; `look` is `{ colour, texture }`, as in a legend. */
export function line(look, more = {}) {
  const dash = DASHES[look.texture].map((length) => length * devicePixelRatio);
  return { stroke: colour(look.colour), width: 2, pxAlign: 0, dash, points: { show: false }, ...more };
}

export function axis(format, more = {}) {
  return {
    stroke: colour("muted"),
    font: font(11),
    labelFont: font(11),
    labelSize: 16,
    gap: 6,
    ticks: { show: false },
    grid: { stroke: colour("grid"), width: 1 },
    values: (_, splits) => splits.map(format),
    ...more,
  };
}

export const xAxis = (format, more) => axis(format, { size: 24, space: 56, grid: { show: false }, ...more });
export const yAxis = (format, more) => axis(format, { size: 46, space: 30, ...more });

/** Draw a labelled upright line at `x`. */
export function mark(plot, x, label) {
  const { ctx, bbox } = plot;
  const at = Math.max(bbox.left, Math.min(bbox.left + bbox.width, Math.round(plot.valToPos(x, "x", true))));
  const top = bbox.top - 4 * devicePixelRatio;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("text");
  ctx.lineWidth = 1.5 * devicePixelRatio;
  ctx.setLineDash([]);
  ctx.beginPath();
  ctx.moveTo(at, top);
  ctx.lineTo(at, bbox.top + bbox.height);
  ctx.stroke();
  ctx.font = `600 ${font(11 * devicePixelRatio)}`;
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  const half = ctx.measureText(label).width / 2 + 2;
  ctx.fillText(label, Math.max(half, Math.min(ctx.canvas.width - half, at)), top - devicePixelRatio);
  ctx.restore();
}

export class Chart {
  #plot = null;
  #data = null;
  #area;
  #canvas = el("div.canvas");
  #tip = el("div.tip", { hidden: true });
  #blank = el("p.nothing");

  /**
   * `options()` gives uPlot's options in the current theme. `read(index)` gives `[title, ...[label, value]]`
   * for a point. `legend` lists `{ label, colour, texture }`.
   */
  constructor({ label, height = 170, options, read, legend = [], blank = "Nothing yet" }) {
    Object.assign(this, { height, options, read });
    const attributes = {
      tabindex: 0,
      role: "application",
      "aria-roledescription": "chart",
      "aria-label": `${label}. Arrow keys read its values.`,
      style: { height: `${height}px` },
      onkeydown: (event) => this.#step(event),
      onblur: () => this.#plot?.setCursor({ left: -10, top: -10 }),
    };
    this.#blank.append(blank);
    this.#area = el("div.plot", attributes, this.#canvas, this.#tip, this.#blank);
    const keys = legend.map((key) => el("li", {}, swatch(key), typeset(key.label)));
    this.element = el("div.chart", {}, this.#area, keys.length > 0 && el("ul.legend", {}, keys));
    new ResizeObserver(() => this.#draw()).observe(this.#area);
    addEventListener("themechange", () => this.rebuild());
  }

  /** Show uPlot's columns, or with null, that there are none. */
  show(data) {
    this.#data = data?.[0].length ? data : null;
    this.#draw();
  }

  /** Take the options anew. */
  rebuild() {
    this.#plot?.destroy();
    this.#plot = null;
    this.#draw();
  }

  #draw() {
    this.#blank.hidden = Boolean(this.#data);
    this.#canvas.hidden = !this.#data;
    const size = { width: this.#area.clientWidth, height: this.height };
    if (!this.#data || !size.width) return;
    if (this.#plot) {
      if (this.#plot.width !== size.width) this.#plot.setSize(size);
      this.#plot.setData(this.#data);
      return;
    }
    const common = {
      ...size,
      padding: [10, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      plugins: [{ hooks: { setCursor: () => this.#tell() } }],
    };
    this.#plot = new uPlot({ ...common, ...this.options() }, this.#data, this.#canvas);
  }

  #tell() {
    const { idx: index, left } = this.#plot?.cursor ?? {};
    this.#tip.hidden = index == null || left < 0 || !this.#data || index >= this.#data[0].length;
    if (this.#tip.hidden) return;
    const [title, ...rows] = this.read(index);
    const row = ([label, value]) => el("div", {}, typeset(label), " ", el("b", {}, value));
    this.#tip.ariaLive = document.activeElement === this.#area ? "polite" : "off";
    fill(this.#tip, el("p", {}, title), rows.map(row));
    const at = left + this.#plot.over.offsetLeft;
    const beside = at > this.#area.clientWidth / 2 ? at - this.#tip.offsetWidth - 12 : at + 12;
    this.#tip.style.left = `${Math.max(0, Math.min(beside, this.#area.clientWidth - this.#tip.offsetWidth))}px`;
  }

  #step(event) {
    if (!this.#data || !this.#plot) return;
    if (event.key === "Escape") this.#plot.setCursor({ left: -10, top: -10 });
    const last = this.#data[0].length - 1;
    const from = this.#tip.hidden ? null : this.#plot.cursor.idx;
    const targets = { ArrowLeft: (from ?? last + 1) - 1, ArrowRight: (from ?? -1) + 1, Home: 0, End: last };
    if (!(event.key in targets) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const x = this.#data[0][Math.max(0, Math.min(last, targets[event.key]))];
    this.#plot.setCursor({ left: Math.max(0, this.#plot.valToPos(x, "x")), top: 10 });
  }
}
