// The row of figures that heads the overview. Each is there only if the profile has its data.

import { tiles } from "page/dom.js";
import { fatalShortage } from "page/findings.js";
import {
  bytes,
  count,
  counted,
  flopRate,
  percent,
  rate,
  significant,
  sum,
  time,
} from "page/format.js";

const STATES = {
  finished: ["Finished", "good"],
  running: ["Still running"],
  interrupted: ["Interrupted", "bad"],
  died: ["Died", "bad"],
};

function outcome({ made_from: source, analysis }) {
  const { run, findings } = analysis;
  const has = (id) => findings.some((found) => found.id === id);
  if (has("hang")) {
    return ["Hung", "bad"];
  }
  if (fatalShortage(analysis)) {
    return ["Out of memory", "bad"];
  }
  const state = has("died") && run.state !== "interrupted" ? "died" : run.state;
  if (state === "finished" && source !== "run") {
    return [source === "trace" ? "Only a trace" : "Live profile"];
  }
  return STATES[state];
}

function ending({ data, rank, detail }) {
  const { ranks, incidents } = data.analysis;
  const [figure, tone] = outcome(data);
  const steps = detail.history.steps || detail.recorded_steps;
  return [
    ranks.length > 1 ? `Run of ${counted(ranks.length, "rank")}` : "Run",
    figure,
    {
      id: "run",
      tone,
      details: [
        steps > 0 &&
          counted(steps, detail.history.steps ? "step" : "recorded step") +
            (rank.wall_time ? ` in ${time(rank.wall_time.total_us)}` : ""),
        incidents.length > 0
          ? counted(incidents.length, "incident")
          : data.made_from === "trace"
            ? "its end is not known"
            : steps > detail.recorded_steps && `${count(detail.recorded_steps)} recorded`,
      ],
    },
  ];
}

const stepTime = ({ detail: { history } }, whose) =>
  history.steps > 0 && [
    (history.steps > 1 ? "Median step" : "Step") + whose,
    time(history.steps > 1 ? history.p50 : history.mean),
    {
      id: "step-time",
      details: history.steps > 1 && [
        `mean ${time(history.mean)}`,
        `step ${history.slowest_step} took ${time(history.max)}`,
      ],
    },
  ];

/** Tokens say most, then samples, then what else the program counts. Steps are always there. */
function throughput({ data, rank }, whose) {
  const rates = rank.throughput?.per_second;
  if (!rates) {
    return null;
  }
  const own = Object.keys(rates).filter((name) => name !== "steps");
  const [first, ...rest] = [...new Set(["tokens", "samples", ...own, "steps"])].filter((name) =>
    Object.hasOwn(rates, name),
  );
  const text = (name, value = rates[name]) => `${rate(value)} ${name}/s`;
  // Ranks take their steps together, so only what they count adds up.
  const all = data.analysis.ranks.map((each) => each.throughput?.per_second[first]);
  const hasSum = all.length > 1 && first !== "steps" && all.every(Number.isFinite);
  const details = [
    hasSum && `sum of ranks: ${text(first, sum(all))}`,
    ...rest.map((name) => text(name)),
  ];
  return [`Throughput${whose}`, text(first), { id: "throughput", details }];
}

function compute({ rank: { throughput: work } }, whose) {
  if (!work?.flops_per_second) {
    return null;
  }
  const uncounted =
    work.uncounted_share > 0 && `no formula for ${percent(work.uncounted_share)} of time`;
  const speed = flopRate(work.flops_per_second);
  // With this much left uncounted, the true figure may be many times as high.
  const bound = work.uncounted_share > 1 / 3 ? "≥ " : "";
  if (work.mfu === null) {
    return [
      `Compute${whose}`,
      bound + speed,
      { id: "compute", details: ["MFU needs a peak", uncounted] },
    ];
  }
  return [
    `MFU${whose}`,
    bound + percent(work.mfu),
    {
      id: "compute",
      details: [
        `${speed} of ${flopRate(work.peak_flops_per_second)}`,
        uncounted,
        `peak: ${work.peak_source}`,
      ],
    },
  ];
}

const kernelShare = ({ rank: { device, mean_step_us: parts }, detail }, whose) =>
  device && [
    `In kernels${whose}`,
    percent(parts.kernel / parts.total),
    { id: "kernels", details: ["of a step", detail.device_name] },
  ];

/** A device's memory runs out before the host's does, so it comes first. */
export const poolsOf = (rank) =>
  rank.memory.toSorted(
    (one, other) =>
      (one.device === null) - (other.device === null) || other.peak_bytes - one.peak_bytes,
  );

function peakMemory({ rank }, whose) {
  const [use] = poolsOf(rank);
  const resident = rank.peak_resident_bytes;
  const label = `Peak memory${whose}`;
  if (!use) {
    return (
      resident && [label, bytes(resident), { id: "memory", details: ["the process, resident"] }]
    );
  }
  const where = use.device === null ? "tensors on the host" : `tensors on device ${use.device}`;
  return [
    label,
    bytes(use.peak_bytes),
    {
      id: "memory",
      details: [
        use.covered_steps ? `tensors, first ${counted(use.covered_steps, "step")}` : where,
        resident && `the process: ${bytes(resident)}`,
      ],
    },
  ];
}

function loss({ rank, detail: { history } }, whose) {
  // In a long run, each point is the mean of some steps.
  const at = history.spans.some((span) => span.steps > 1) ? "near" : "at";
  const [first, last] = [rank.loss[0], rank.loss.at(-1)];
  const text = (point) => (point.loss === null ? "not finite" : significant(point.loss));
  return (
    last && [
      `Loss${whose}`,
      text(last),
      {
        id: "loss",
        tone: last.loss === null && "bad",
        details: [
          `${at} step ${last.step}`,
          first !== last && `${text(first)} ${at} step ${first.step}`,
        ],
      },
    ]
  );
}

export function keyFigures(page) {
  const whose = page.data.analysis.ranks.length > 1 ? `, rank ${page.rank.rank}` : "";
  return tiles(
    ...[ending, stepTime, throughput, compute, kernelShare, peakMemory, loss].map((tile) =>
      tile(page, whose),
    ),
  );
}
