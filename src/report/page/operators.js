import { card, choice, el, note, replace } from "page/dom.js";
import { count, counted, flopRate, percent, sum, time } from "page/format.js";
import { perStepSwitch } from "page/per_step.js";
import { roofline } from "page/roofline.js";
import { figure, table, text, total } from "page/table.js";

const GROUPINGS = [
  ["name", "name"],
  ["shape", "name and shapes"],
  ["dtype", "name and dtypes"],
];

const dtypesOf = (row) => row.dtypes.filter(Boolean).join(", ");

export const operators = {
  title: "Operators",
  applies: ({ detail }) => detail.operators.name.length > 0,
  render({ detail }) {
    const onHost = (grouping) => detail.operators[grouping].filter((row) => !row.on_device);
    // Without events there is no list of kernels, so their rows are shown here too.
    const rowsOf = (grouping) =>
      detail.has_timeline ? onHost(grouping) : detail.operators[grouping];
    const whole = sum(onHost("name"), (row) => row.self_us);
    const columns = [
      text("Name", "name"),
      text("Input shapes", "shapes"),
      text("Input dtypes", dtypesOf),
      total("Calls", "count", count),
      total("Self", "self_us", time, { bar: true, always: true }),
      figure("Share", (row) => row.self_us / whole, percent),
      total("Total", "total_us", time),
      total("Self device", "self_device_us", time, { bar: true }),
      total("Device", "device_us", time),
      ...["p50", "p95", "p99"].map((percentile) => figure(percentile, percentile, time)),
      figure("Rate", (row) => row.flops_per_second || null, flopRate),
    ];
    const state = { grouping: "name", search: "" };
    const holder = el("div");
    const update = (change) => {
      Object.assign(state, change);
      const words = state.search.toLowerCase();
      const rows = rowsOf(state.grouping).filter((row) =>
        `${row.name} ${row.shapes} ${dtypesOf(row)}`.toLowerCase().includes(words),
      );
      const sortBy = holder.querySelector("[aria-sort]")?.textContent ?? "Self";
      replace(
        holder,
        table(columns, rows, { sortBy, pageSize: 20, steps: detail.steps_in_totals }),
      );
    };
    update({});
    return [
      card(
        ["Operators", perStepSwitch(detail.steps_in_totals)],
        el(
          "div",
          { class: "row" },
          el("input", {
            type: "search",
            placeholder: "Search",
            "aria-label": "Search operators",
            oninput: (event) => update({ search: event.target.value }),
          }),
          detail.operators.shape &&
            choice("Group by", GROUPINGS, (grouping) => update({ grouping })),
        ),
        holder,
        note(
          `Over ${counted(detail.steps_in_totals, "recorded step")}, without validation. Self time leaves out the calls inside; percentiles are of one call's total.`,
        ),
      ),
      roofline(detail),
    ];
  },
};
