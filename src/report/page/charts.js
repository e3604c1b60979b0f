import { color, legend, linear, plot } from "page/axes.js";
import { el, svg } from "page/dom.js";
import { count, most, percent, sum, time } from "page/format.js";

const MOST_NAMED = 7;

function curve(points, paint, toX, toY, describe) {
  const path = points
    .map(([x, y], index) => `${index ? "L" : "M"}${toX(x).toFixed(1)},${toY(y).toFixed(1)}`)
    .join("");
  return [
    svg("path", {
      d: path,
      fill: "none",
      stroke: paint,
      "stroke-width": 1.5,
      "stroke-linejoin": "round",
    }),
    points.map((point) =>
      svg("circle", {
        cx: toX(point[0]),
        cy: toY(point[1]),
        r: 2,
        fill: points.length <= 70 ? paint : "transparent",
        stroke: "transparent",
        "stroke-width": 9,
        tip: describe(point),
      }),
    ),
  ];
}

/**
 * `series` have a name and points of [x, y]. `markers` are groups of upright lines, each with a name,
 * a paint and places of {x, tip}.
 */
export function lineChart({
  label,
  series,
  format,
  xTitle = "step",
  xFormat = count,
  markers = [],
  height,
  isCompact = false,
  fromZero = true,
}) {
  const places = [
    ...series.flatMap(({ points }) => points.map(([x]) => x)),
    ...markers.flatMap(({ places }) => places.map(({ x }) => x)),
  ];
  const x = linear(
    places.reduce((low, place) => Math.min(low, place)),
    most(places),
    xFormat,
    {
      ticks: isCompact ? 5 : 8,
      whole: xFormat === count,
    },
  );
  const values = series.flatMap(({ points }) => points.map(([, value]) => value));
  const y = linear(fromZero ? 0 : Math.min(...values), Math.max(...values), format, {
    ticks: isCompact ? 3 : 4,
    extend: true,
  });
  // One or two series are drawn in ink, so that neither is taken for a phase.
  const paintOf = (index) =>
    series.length > 2 ? color(index) : ["var(--ink)", "var(--faint)"][index];
  const entries = [
    ...series.map(({ name }, index) => [name, paintOf(index)]),
    ...markers.filter(({ places }) => places.length > 0).map(({ name, paint }) => [name, paint]),
  ];
  return [
    plot({ label, x, y, xTitle, height, isCompact }, (toX, toY, area) => [
      markers.map(({ paint, places }) =>
        places.map(({ x, tip }) =>
          svg(
            "g",
            { class: "marker", tip },
            svg("line", {
              x1: toX(x),
              x2: toX(x),
              y1: area.top,
              y2: area.bottom,
              stroke: paint,
              "stroke-dasharray": "3 3",
            }),
            svg("path", { d: `M${toX(x) - 6},${area.top - 9}h12l-6,10z`, fill: paint }),
          ),
        ),
      ),
      series.map(({ name, points }, index) =>
        curve(
          points,
          paintOf(index),
          toX,
          toY,
          ([x, y]) => `${xTitle} ${xFormat(x)}\n${name}: ${format(y)}`,
        ),
      ),
    ]),
    entries.length > 1 && legend(entries),
  ];
}

/** The parts that any of the bars has, the largest first, each with its sum and its share. */
function layersOf(bars) {
  const layers = new Map();
  for (const [name, amount, paint] of bars.flatMap(({ parts }) => parts)) {
    layers.set(name, { name, paint, amount: amount + (layers.get(name)?.amount ?? 0) });
  }
  const whole = sum([...layers.values()], (layer) => layer.amount);
  return [...layers.values()]
    .filter((layer) => layer.amount > 0)
    .sort((one, other) => other.amount - one.amount)
    .map((layer) => ({ ...layer, share: layer.amount / whole }));
}

/** `bars` have a label, and parts of a time. */
export function stackedBars({ label, bars, xTitle }) {
  const layers = layersOf(bars);
  const order = new Map(layers.map(({ name }, index) => [name, index]));
  const every = Math.ceil(bars.length / 16);
  const x = {
    share: (index) => (index + 0.5) / bars.length,
    ticks: bars.map((_, index) => index).filter((index) => index % every === 0),
    format: (index) => String(bars[index].label),
  };
  const totalOf = ({ parts }) => sum(parts, ([, value]) => value);
  const stack = (bar, index, toX, toY, width) => {
    const parts = bar.parts
      .filter(([, value]) => value > 0)
      .sort(([a], [b]) => order.get(a) - order.get(b));
    const tip = [
      `${xTitle} ${bar.label}: ${time(totalOf(bar))}`,
      ...parts.slice(0, 12).map(([name, value]) => `${name}: ${time(value)}`),
    ].join("\n");
    let below = 0;
    return svg(
      "g",
      { tip },
      parts.map(([name, value]) => {
        below += value;
        return svg("rect", {
          x: toX(index) - width / 2,
          width,
          y: toY(below),
          height: toY(0) - toY(value),
          fill: layers[order.get(name)].paint,
          "data-part": name,
        });
      }),
    );
  };
  return [
    plot(
      { label, x, y: linear(0, most(bars, totalOf), time, { extend: true }), xTitle },
      (toX, toY, area) => {
        const width = Math.min(((area.right - area.left) / bars.length) * 0.8, 90);
        return bars.map((bar, index) => stack(bar, index, toX, toY, width));
      },
    ),
    legend(
      layers.slice(0, 12).map(({ name, paint, share }) => [`${name} ${percent(share)}`, paint]),
    ),
  ];
}

/** Parts side by side, in a width that stands for `whole`. */
export const bar = (parts, format, whole = sum(parts, ([, amount]) => amount)) =>
  el(
    "div",
    { class: "bar" },
    parts.map(
      ([name, amount, paint]) =>
        amount > 0 &&
        el("div", {
          style: `width: ${(100 * amount) / whole}%; background: ${paint}`,
          "data-part": name,
          tip: `${name}: ${format(amount)}`,
        }),
    ),
  );

/** One bar, the largest part first. Its legend names the largest, and counts the others. */
export function shareBar(parts, format = time) {
  const layers = layersOf([{ parts }]);
  const rest = layers.length > MOST_NAMED + 1 ? layers.slice(MOST_NAMED) : [];
  const entry = (name, { amount, share }) => `${name} ${format(amount)} (${percent(share)})`;
  const entries = layers
    .slice(0, layers.length - rest.length)
    .map((layer) => [entry(layer.name, layer), layer.paint]);
  if (rest.length > 0) {
    const total = (field) => sum(rest, (layer) => layer[field]);
    entries.push([
      entry(`${rest.length} more`, { amount: total("amount"), share: total("share") }),
      "none",
    ]);
  }
  return [
    bar(
      layers.map(({ name, amount, paint }) => [name, amount, paint]),
      format,
    ),
    legend(entries),
  ];
}
