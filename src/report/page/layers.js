import { legend } from "page/axes.js";
import { phaseColor } from "page/colors.js";
import { card, choice, el, note, replace } from "page/dom.js";
import { drawBoxes, placeBoxes } from "page/flame.js";
import { bytes, flops, most, sum, time } from "page/format.js";
import { PASSES, passesOf } from "page/parts.js";
import { perStepSwitch } from "page/per_step.js";
import { cell, figure, total, usedColumns } from "page/table.js";

/** Rows come in order, each before those under it. */
function treeOf(rows) {
  const root = { children: [], depth: -1, name: "" };
  const path = [root];
  for (const row of rows) {
    while (path.at(-1).depth >= row.depth) {
      path.pop();
    }
    const parent = path.at(-1);
    const label =
      parent.name && row.name.startsWith(parent.name)
        ? row.name.slice(parent.name.length + 1)
        : row.name;
    const node = {
      ...row,
      label,
      type: row.type === label ? "" : row.type,
      children: [],
      isOpen: row.depth < 2,
    };
    parent.children.push(node);
    path.push(node);
  }
  return root.children;
}

const COLUMNS = [
  total("Forward", "forward_us", time, { bar: true, always: true }),
  total("Backward", "backward_us", time, { bar: true }),
  total("Optimizer", (row) => row.optimizer_us || null, time, { bar: true }),
  total("Device forward", "forward_device_us", time),
  total("Device backward", "backward_device_us", time),
  total("Device optimizer", (row) => row.optimizer_device_us || null, time),
  total("Work forward", "forward_flops", flops),
  total("Work backward", "backward_flops", flops),
  total("Allocated", "allocated_bytes", bytes),
  figure("Peak", "peak_bytes", bytes),
];

function tree(roots, rows, steps) {
  const columns = usedColumns(COLUMNS, rows);
  const whole = most(rows, (row) => most(passesOf(row, "_us"), ([, amount]) => amount));
  const body = el("tbody");
  const visible = (nodes) =>
    nodes.flatMap((node) => [node, ...(node.isOpen ? visible(node.children) : [])]);
  const twisty = (node, index) =>
    el(
      "button",
      {
        type: "button",
        class: "twisty",
        "aria-expanded": String(node.isOpen),
        "aria-label": node.label,
        style: node.children.length === 0 && "visibility: hidden",
        onclick: () => {
          node.isOpen = !node.isOpen;
          draw();
          body.children[index].querySelector("button").focus();
        },
      },
      node.isOpen ? "▾" : "▸",
    );
  function draw() {
    replace(
      body,
      visible(roots).map((node, index) =>
        el(
          "tr",
          {},
          el(
            "td",
            { class: "text", title: node.name, style: `padding-left: ${16 * node.depth}px` },
            twisty(node, index),
            node.label,
            node.type && el("span", { class: "soft" }, ` ${node.type}`),
          ),
          columns.map((column) => cell(column, node, whole, steps)),
        ),
      ),
    );
  }
  draw();
  return el(
    "div",
    { class: "scroll" },
    el(
      "table",
      {},
      el(
        "thead",
        {},
        el(
          "tr",
          {},
          el("th", { class: "text" }, "Name"),
          columns.map(({ title }) => el("th", {}, title)),
        ),
      ),
      body,
    ),
  );
}

function flameGraph(roots, rows) {
  const hasDevice = rows.some((row) => row.forward_device_us > 0);
  const passes = PASSES.filter((pass) => rows.some((row) => row[`${pass}_us`] > 0)).map((pass) => [
    pass,
    phaseColor(pass),
  ]);
  const graph = el("div", { class: "flame" });
  const state = { suffix: hasDevice ? "_device_us" : "_us", focus: null };

  function draw(change) {
    Object.assign(state, change);
    const tops = state.focus ? [state.focus] : roots;
    const whole = sum(passes, ([pass]) => sum(tops, (node) => node[pass + state.suffix]));
    let left = 0;
    const boxes = passes.flatMap(([pass, paint]) => {
      const own = [];
      left = placeBoxes(own, tops, (node) => node[pass + state.suffix] / whole, left);
      return own.map((box) => ({ ...box, pass, paint }));
    });
    drawBoxes(
      graph,
      boxes,
      ({ node, pass, paint }) => ({
        label: `${node.label} ${node.type}`,
        tip: `${node.name} ${node.type}\n${pass}: ${time(node[pass + state.suffix])}`,
        paint,
      }),
      (node) => draw({ focus: node === state.focus ? null : node }),
    );
  }

  draw({});
  return [
    hasDevice &&
      el(
        "div",
        { class: "row" },
        choice(
          "Time on",
          [
            ["_device_us", "the device"],
            ["_us", "the host"],
          ],
          (suffix) => draw({ suffix }),
        ),
      ),
    graph,
    legend(passes),
    note("Press a box to zoom in on it, and again to zoom out."),
  ];
}

function cards(noun, rows, steps) {
  const roots = treeOf(rows);
  return (
    rows.length > 0 && [
      card(`${noun}: flame graph`, flameGraph(roots, rows)),
      card([noun, perStepSwitch(steps)], tree(roots, rows, steps)),
    ]
  );
}

export const layers = {
  title: "Layers",
  applies: ({ rank }) => rank.layers.length + rank.ranges.length > 0,
  render: ({ rank, detail: { steps_in_totals: steps } }) => [
    cards("Layers", rank.layers, steps),
    cards("Ranges", rank.ranges, steps),
  ],
};
