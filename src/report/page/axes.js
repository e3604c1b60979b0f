import { el, onWidth, replace, svg } from "page/dom.js";
import { bytes } from "page/format.js";

/** For series that have no colour of their own. */
export const color = (index) => `var(--c${index % 9})`;

/** The least of 1, 2 or 5 times a power of ten that is `rough` or more. */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

/** Round figures have no need of their trailing zeros. */
const trimmed = (label) => label.replace(/(\.\d*?)0+(?=\D|$)/, "$1").replace(/\.(?=\D|$)/, "");

const tickText = (axis, value) => trimmed(axis.format(value)).replace(/^0 .*/, "0");

export function linear(low, high, format, { ticks = 4, whole = false, extend = false } = {}) {
  const span = high > low ? high - low : 1;
  const step =
    format === bytes
      ? 2 ** Math.ceil(Math.log2(Math.max(span / ticks, 1)))
      : Math.max(roundStep(span / ticks), whole ? 1 : 0);
  const top = extend ? Math.ceil((low + span) / step) * step : low + span;
  const bottom = extend ? Math.floor(low / step) * step : low;
  const values = [];
  for (
    let index = Math.ceil(bottom / step - 1e-9);
    index * step <= top + step / 1000 && values.length < 30;
    index += 1
  ) {
    values.push(index * step || 0);
  }
  return { share: (value) => (value - bottom) / (top - bottom), ticks: values, format };
}

export function logarithmic(values, format) {
  const powers = values.map(Math.log10);
  const [low, high] = [
    Math.floor(Math.min(...powers) - 0.05),
    Math.ceil(Math.max(...powers) + 0.05),
  ];
  const ticks = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  return { share: (value) => (Math.log10(value) - low) / (high - low), ticks, format };
}

export const legend = (entries, heading = "") =>
  el(
    "div",
    { class: "legend" },
    heading && el("span", { class: "soft" }, heading),
    entries.map(([name, paint]) =>
      el("span", {}, el("i", { style: `background: ${paint}` }), name),
    ),
  );

/** Draws two axes, and over them what `marks` makes from functions that give pixels. */
export function plot({ label, x, y, xTitle, height = 220, isCompact = false }, marks) {
  const node = el("div", { class: "chart", style: `height: ${height}px` });
  const margin = isCompact
    ? { left: 56, right: 16, top: 10, bottom: 22 }
    : { left: 84, right: 24, top: 12, bottom: 40 };
  return onWidth(node, (width) => {
    const toX = (value) => margin.left + x.share(value) * (width - margin.left - margin.right);
    const toY = (value) =>
      height - margin.bottom - y.share(value) * (height - margin.top - margin.bottom);
    const area = {
      left: margin.left,
      right: width - margin.right,
      top: margin.top,
      bottom: height - margin.bottom,
    };
    replace(
      node,
      svg(
        "svg",
        { width, height, role: "img", "aria-label": label },
        y.ticks.map((value) => [
          svg("line", {
            class: "grid",
            x1: area.left,
            x2: area.right,
            y1: toY(value),
            y2: toY(value),
          }),
          svg(
            "text",
            { x: area.left - 8, y: toY(value) + 4, "text-anchor": "end" },
            tickText(y, value),
          ),
        ]),
        x.ticks.map((value) =>
          svg(
            "text",
            { x: toX(value), y: area.bottom + 17, "text-anchor": "middle" },
            tickText(x, value),
          ),
        ),
        svg(
          "text",
          isCompact
            ? { x: 0, y: area.bottom + 17 }
            : { x: (area.left + area.right) / 2, y: height - 4, "text-anchor": "middle" },
          xTitle,
        ),
        marks(toX, toY, area),
      ),
    );
  });
}
