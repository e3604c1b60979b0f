import { color, legend } from "page/axes.js";
import { card, el, list, note } from "page/dom.js";
import { drawBoxes, placeBoxes } from "page/flame.js";
import { count, counted, percent, place, sentence, shortPlace, sum, time } from "page/format.js";
import { perStepSwitch } from "page/per_step.js";
import { figure, table, text, total } from "page/table.js";

const MOST_EXCERPTS = 5;
const NEIGHBOURS = 3;

const LINES = [
  text("Line", (row) => shortPlace(row.location)),
  text("Function", (row) => row.location.function),
  total("Time", "time_us", time, { bar: true }),
  total("Running", "running_us", time),
  total("Waiting", "waiting_us", time),
  total("In operators", "operators_us", time),
  figure("Samples", "samples", count),
  text("Phase", "phase"),
  text("Mostly in", "callee"),
];

const RANGES = [
  text("Range", "name"),
  total("Running", "running_us", time, { bar: true }),
  total("Waiting", "waiting_us", time, { bar: true }),
];

const ORIGINS = {
  user: ["your code", color(1)],
  operator: ["operators", color(0)],
  torch: ["torch", color(2)],
  library: ["other libraries", color(3)],
  system: ["the system", color(8)],
};

const totalOf = (node) => node.running_us + node.waiting_us;

function flameGraph(roots) {
  const graph = el("div", { class: "flame" });
  const describe = ({ node }) => ({
    label: node.name,
    tip: [
      node.name,
      node.file,
      `${time(totalOf(node))} (${percent(totalOf(node) / sum(roots, totalOf))})`,
      node.waiting_us > 0 && `${time(node.waiting_us)} of it waiting`,
    ]
      .filter(Boolean)
      .join("\n"),
    paint: (ORIGINS[node.origin] ?? ORIGINS.system)[1],
  });

  function draw(focus) {
    const tops = focus ? [focus] : roots;
    const whole = sum(tops, totalOf);
    const boxes = [];
    placeBoxes(boxes, tops, (node) => totalOf(node) / whole);
    drawBoxes(graph, boxes, describe, (node) => draw(node === focus ? null : node));
  }

  draw(null);
  return [
    graph,
    legend(Object.values(ORIGINS)),
    note("Callers are above what they call. Press a box to zoom in on it, and again to zoom out."),
  ];
}

/** A line that an earlier excerpt shows gets none of its own. */
function excerpts(rows, files) {
  const whole = sum(rows, (row) => row.time_us);
  const byPlace = new Map(rows.map((row) => [place(row.location), row]));
  const shown = new Set();
  const lineOf = (file, [number, code]) => {
    const row = byPlace.get(`${file}:${number}`);
    shown.add(row);
    return el(
      "div",
      { class: row?.time_us > whole / 50 && "hot" },
      el("span", { class: "share" }, row && percent(row.time_us / whole)),
      el("span", { class: "soft" }, String(number)),
      el("code", {}, code),
    );
  };
  return rows
    .map((row) => {
      const { file, line } = row.location;
      const near = (files.get(file) ?? []).filter(([at]) => Math.abs(at - line) <= NEIGHBOURS);
      return (
        !shown.has(row) &&
        near.some(([at]) => at === line) &&
        el(
          "div",
          { class: "excerpt" },
          el("p", {}, el("strong", {}, row.location.function), " ", place(row.location)),
          near.map((each) => lineOf(file, each)),
        )
      );
    })
    .filter(Boolean)
    .slice(0, MOST_EXCERPTS);
}

const remarks = (lines) =>
  [
    lines.gc &&
      `Garbage collection took ${time(lines.gc.time_us)}, in ${counted(lines.gc.collections, "collection")}`,
    lines.without_line_us > 0 &&
      `${time(lines.without_line_us)} was on threads that ran only torch's or the system's code`,
    lines.setup_us > 0 &&
      `${time(lines.setup_us)} up to the end of the first step, and after the last, is left out`,
    lines.unrooted > 0 &&
      `${counted(lines.unrooted, "sample")} could not be followed to the start of its thread`,
    ...lines.notes,
  ]
    .filter(Boolean)
    .map(sentence);

export const source = {
  title: "Source",
  applies: ({ detail }) => Boolean(detail.source),
  render({ detail }) {
    const { lines, flame, files, steps } = detail.source;
    const hot = excerpts(lines.rows, new Map(files));
    return [
      card(
        ["Your lines", perStepSwitch(steps)],
        table(LINES, lines.rows, { sortBy: "Time", pageSize: 8, steps }),
        note(
          lines.sampled
            ? `Sampled: times are estimates from ${counted(lines.samples, "sample")}, added up over threads.`
            : "From the calls that were traced.",
        ),
      ),
      hot.length > 0 && card("The slowest lines among their neighbours", hot),
      card("Flame graph", flameGraph(flame)),
      lines.ranges.length > 0 &&
        card(
          ["Ranges, running and waiting", perStepSwitch(steps)],
          table(RANGES, lines.ranges, { steps }),
        ),
      lines.idle_rows.length > 0 &&
        card(
          ["Where idle threads wait", perStepSwitch(steps)],
          table(LINES, lines.idle_rows, { pageSize: 3, steps }),
        ),
      list("Notes", remarks(lines)),
    ];
  },
};
