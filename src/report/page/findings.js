import { aside, card, el, note } from "page/dom.js";
import { bytes, place, time } from "page/format.js";

const TITLES = {
  backend: "GPUs communicate through the host",
  communication: "Communication is not hidden",
  copies: "Copies take a notable share",
  "data-loader": "Training waits for data",
  "data-parallel": "One process drives several GPUs",
  died: "A process died",
  gc: "Garbage collection takes a notable share",
  "gpu-memory": "The GPU's memory is nearly full",
  "grad-in-validation": "Validation builds a graph",
  "graph-break": "Compiled code is split into pieces",
  hang: "The job hung",
  "host-sync": "The host stops for the device",
  "low-gpu-use": "The GPU is mostly not computing",
  "memory-growth": "Memory grows with each step",
  recompile: "Code is compiled again",
  "shape-churn": "New shapes keep appearing",
  "slow-code": "Your own code is slow",
  "slow-hook": "A hook is slow",
  straggler: "A rank holds the others up",
  "tensor-cores": "Tensor Cores are unused",
  "tiny-ops": "Operators are too small",
  unsteady: "Step times are unsteady",
};

const ENDS_THE_RUN = ["hang", "died"];

/** What was paid once is never shown as a saving for each step. */
function stakes({ estimated_saving_us: us, estimated_saving_bytes: size, one_off_cost_us: once }) {
  const amount = size === null ? us !== null && time(us) : bytes(size);
  return [
    amount && el("span", { class: "saving" }, `Saves about ${amount} a step`),
    once > 0 && el("span", { class: "one-off" }, `One-off cost of ${time(once)}`),
  ];
}

const labelled = (label, content) => el("p", {}, el("b", { class: "soft" }, `${label}: `), content);

function finding(found, index, language) {
  const changes =
    language || found.change_in_cpp === found.change_in_python
      ? [["Change", language === "Python" ? found.change_in_python : found.change_in_cpp]]
      : [
          ["In C++", found.change_in_cpp],
          ["In Python", found.change_in_python],
        ];
  return el(
    "li",
    { class: ENDS_THE_RUN.includes(found.id) ? "finding fatal" : "finding", "data-id": found.id },
    el("h3", {}, `${index + 1}. ${TITLES[found.id]}`),
    el("div", { class: "row" }, stakes(found), el("span", { class: "chip" }, found.id)),
    el("p", {}, found.message),
    found.location && labelled("Where", el("code", {}, place(found.location))),
    changes.map(([label, change]) => labelled(label, change)),
  );
}

/** Without stacks, whatever runs outside operators was not examined. */
function noFinding({ state }, hasLines) {
  if (state !== "finished") {
    return el("p", {}, "No rule found a fault in the steps that were saved.");
  }
  return [
    el("p", { class: hasLines && "good" }, "No rule found anything to fix."),
    !hasLines && note("There are no stacks, so code outside operators was not examined."),
  ];
}

/** The failed allocation that ended the run, if one did. A program may also catch one and go on. */
export function fatalShortage({ run, incidents, ranks, findings: all }) {
  const failed = ["interrupted", "died"].includes(run.state) || all.some(({ id }) => id === "died");
  const lastStepOf = (rank) => ranks.find((each) => each.rank === rank)?.steps.at(-1)?.step ?? -1;
  return (
    failed &&
    incidents.findLast(
      ({ kind, rank, step }) => kind === "out_of_memory" && step >= lastStepOf(rank),
    )
  );
}

const shortage = ({ reason, location, file }) =>
  el(
    "li",
    { class: "finding fatal", "data-id": "out-of-memory" },
    el("h3", {}, "The run ran out of memory"),
    el("p", {}, reason),
    location && labelled("Where", el("code", {}, place(location))),
    file && labelled("See", file),
  );

export function findings(analysis) {
  const { findings: all, run, ranks, language } = analysis;
  const fatal = fatalShortage(analysis);
  return card(
    ["What to fix", all.length > 1 && aside(`${all.length} findings`)],
    fatal || all.length > 0
      ? el(
          "ol",
          { class: "findings" },
          fatal && shortage(fatal),
          all.map((found, index) => finding(found, index, language)),
        )
      : noFinding(
          run,
          ranks.some((rank) => rank.lines.length > 0),
        ),
  );
}
