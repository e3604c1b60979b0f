import { stackedBars } from "page/charts.js";
import { card, note } from "page/dom.js";
import { bytes, count, number, percent, rate, sum, time } from "page/format.js";
import { activitiesOf, phasesOf } from "page/parts.js";
import { figure, table, text } from "page/table.js";

const COLLECTIVES = [
  text("Name", "name"),
  text("Group", "group"),
  figure("Size", "bytes", bytes),
  figure("Count", "count", count),
  figure("Latency", "latency_us", time, { bar: true }),
  figure("Transfer", "transfer_us", time),
  figure("Wait", "wait_us", time),
  figure("Bandwidth", "bandwidth_gb_s", (value) => `${number(value)} GB/s`),
];

const SPREAD = [
  text("Name", "name"),
  text("Kind", "kind"),
  figure("Least", "min_us", time, { always: true }),
  figure("Least on rank", "min_rank", count, { always: true }),
  figure("Median", "median_us", time),
  figure("Most", "max_us", time),
  figure("Most on rank", "max_rank", count, { always: true }),
];

const overlapOf = ({ device }) =>
  device?.communication_us > 0 ? device.overlap_us / device.communication_us : null;

/** Beside steps, which have a column already. */
const countedBy = (ranks) =>
  [...new Set(ranks.flatMap((rank) => Object.keys(rank.throughput?.per_second ?? {})))].filter(
    (name) => name !== "steps",
  );

export const ranks = {
  title: "Ranks",
  applies: ({ data }) => data.analysis.ranks.length > 1 || data.analysis.collectives.length > 0,
  render({ data }) {
    const { ranks: all, stragglers, collectives, spread } = data.analysis;
    const byActivity = all.every((rank) => rank.device);
    const isStraggler = (rank) => stragglers.includes(rank.rank);
    const bars = all.map((rank) => ({
      label: rank.rank,
      parts: byActivity ? activitiesOf(rank.mean_step_us) : phasesOf(rank.mean_phases),
    }));
    const columns = [
      figure("Rank", "rank", count, { always: true }),
      figure("Steps", "step_count", count),
      figure(
        "Step",
        (rank) => rank.mean_step_us?.total ?? sum(rank.mean_phases, (phase) => phase.time_us),
        time,
      ),
      ...countedBy(all).map((name) =>
        figure(`${name}/s`, (rank) => rank.throughput?.per_second[name], rate),
      ),
      figure("MFU", (rank) => rank.throughput?.mfu, percent),
      figure("Communication hidden", overlapOf, percent, { always: byActivity }),
      figure("Waited", "waited_us", time, { bar: true }),
      figure("Held others up", "held_up_others_us", time, { bar: true }),
      figure("Straggler", isStraggler, (is) => (is ? "yes" : "no"), {
        tone: (rank) => (isStraggler(rank) ? "bad" : "soft"),
      }),
    ];
    return [
      all.length > 1 &&
        card(
          "A step on each rank",
          stackedBars({ label: "A step on each rank", bars, xTitle: "rank" }),
        ),
      card(
        "Waiting and stragglers",
        table(columns, all, { sortBy: stragglers.length > 0 && "Held others up" }),
        note(
          stragglers.length > 0
            ? `Stragglers: rank ${stragglers.join(", ")}.`
            : "No straggler was found.",
          " Times are for each step. Ranks leave a collective together, so the one that waited least came last.",
        ),
      ),
      collectives.length > 0 &&
        card("Collectives, the mean of each", table(COLLECTIVES, collectives)),
      spread.length > 0 && card("Spread between ranks, for each step", table(SPREAD, spread)),
    ];
  },
};
