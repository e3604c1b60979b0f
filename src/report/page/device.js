import { shareBar } from "page/charts.js";
import { card, columns, tiles } from "page/dom.js";
import { bytes, count, number, percent, time } from "page/format.js";
import { criticalPathOf } from "page/parts.js";
import { perStepSwitch } from "page/per_step.js";
import { figure, table, text, total } from "page/table.js";

const KERNELS = [
  text("Kernel", "name"),
  text("Operator", "op"),
  total("Calls", "calls", count),
  total("Total", "total_us", time, { bar: true }),
  figure("Mean", "mean_us", time),
  figure("Longest", "max_us", time),
  figure("Occupancy", "occupancy_percent", (value) => percent(value / 100)),
  figure("Blocks/SM", "blocks_per_sm", number),
  figure("Tensor Cores", "uses_tensor_cores", (uses) => (uses ? "yes" : "no"), { always: true }),
];

const STREAMS = [
  text("Stream", (row) => `device ${row.device}, stream ${row.stream}`),
  total("Busy", "busy_us", time, { bar: true }),
  total("Waiting for the host", "host_wait_us", time),
  total("Between kernels", "kernel_wait_us", time),
  total("Other idle", "other_idle_us", time),
  figure("Longest queue", "max_queue_length", count),
];

const LAUNCHES = [
  text("Call", "name"),
  total("Calls", "calls", count),
  total("Host", "host_us", time),
  total("Device", "device_us", time),
  figure("Mean delay", (row) => row.delay_us / row.calls, time),
];

const COPIES = [
  text("Direction", "direction"),
  total("Calls", "calls", count),
  total("Time", "time_us", time),
  total("Size", "bytes", bytes),
  figure("Bandwidth", "bandwidth_gb_s", (value) => `${number(value)} GB/s`),
];

export const device = {
  title: "Kernels",
  applies: ({ rank }) => rank.device !== null,
  render({ rank, detail }) {
    const use = rank.device;
    const steps = detail.steps_in_events;
    const tableCard = (title, fields, rows, sortBy) =>
      card([title, perStepSwitch(steps)], table(fields, rows, { sortBy, steps }));
    return [
      tiles(
        ["Busy", percent(1 - use.idle_us / use.span_us)],
        ["Computing", time(use.compute_us)],
        ["Idle", time(use.idle_us)],
        use.communication_us > 0 && ["Communicating", time(use.communication_us)],
        ["On Tensor Cores", percent(use.tensor_core_share)],
        ["Kernels", count(use.kernels)],
      ),
      rank.critical_path &&
        card("The critical path, over all steps", shareBar(criticalPathOf(rank.critical_path))),
      tableCard(
        detail.device_name ? `Kernels on ${detail.device_name}` : "Kernels",
        KERNELS,
        rank.kernels,
        "Total",
      ),
      tableCard("Streams", STREAMS, rank.streams, "Busy"),
      columns(
        rank.launches.length > 0 && tableCard("Launches", LAUNCHES, rank.launches),
        rank.copies.length > 0 && tableCard("Copies and fills", COPIES, rank.copies),
      ),
    ];
  },
};
