import { lineChart } from "page/charts.js";
import { card, columns, note } from "page/dom.js";
import { bytes, count, shapes, signed, time } from "page/format.js";
import { poolsOf } from "page/key_figures.js";
import { memoryKinds } from "page/memory_kinds.js";
import { perStepSwitch } from "page/per_step.js";
import { figure, table, text, total } from "page/table.js";

const HELD = [
  text("Made by", "op"),
  text("Layer", "layer"),
  text("Kind", (row) => row.kind?.replace("_", " ")),
  text("Input shapes", (row) => shapes(row.input_shapes)),
  figure("Size", "bytes", bytes, { bar: true }),
  figure("Blocks", "blocks", count),
];

const BY_OPERATOR = [
  text("Name", "name"),
  total("Calls", "count", count),
  total("Allocated", "allocated_bytes", bytes, { bar: true }),
  total("Net", "net_bytes", signed(bytes)),
  figure("Most at once", "peak_bytes", bytes),
  total("Net on the device", "device_net_bytes", signed(bytes), { bar: true }),
];

function pool(use, curve) {
  const name = use.device === null ? "Host memory" : `Memory of device ${use.device}`;
  const perStep = (label, field) => ({
    name: label,
    points: use.steps.map((step) => [step.step, step[field]]),
  });
  const growth = use.growth_bytes_per_step;
  return [
    memoryKinds(use, name),
    columns(
      curve &&
        card(
          `${name} over time`,
          lineChart({
            label: `${name} over time`,
            series: [{ name: "allocated", points: curve.points }],
            format: bytes,
            xTitle: "time",
            xFormat: time,
          }),
        ),
      use.steps.length > 1 &&
        card(
          `${name} by step`,
          lineChart({
            label: `${name} by step`,
            series: [perStep("peak", "peak_bytes"), perStep("alive at its end", "live_bytes")],
            format: bytes,
          }),
          growth !== null && note(`Growth: ${bytes(growth)} a step.`),
        ),
    ),
    use.alive_at_peak.length > 0 &&
      card(
        `${name}: alive at the peak`,
        table(HELD, use.alive_at_peak, { sortBy: "Size", pageSize: 8 }),
      ),
  ];
}

export const memory = {
  title: "Memory",
  applies: ({ rank }) => rank.memory.length > 0,
  render({ rank, detail }) {
    const rows = detail.operators.name.filter(
      (row) => row.allocated_bytes || row.net_bytes || row.device_net_bytes,
    );
    const hasDevice = rows.some((row) => row.device_net_bytes);
    return [
      poolsOf(rank).map((use) =>
        pool(
          use,
          detail.memory_curves.find((curve) => curve.device === use.device),
        ),
      ),
      rows.length > 0 &&
        card(
          ["Memory by operator", perStepSwitch(detail.steps_in_totals)],
          table(BY_OPERATOR, rows, {
            sortBy: hasDevice ? "Net on the device" : "Allocated",
            steps: detail.steps_in_totals,
          }),
          note("Allocated and net bytes leave out the calls inside."),
        ),
    ];
  },
};
