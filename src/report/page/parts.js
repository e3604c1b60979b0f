// The ways to split a whole. A part is [name, amount, colour].

import { ALARM, EARTH, PINE, PLUM, phaseColor, SKY, STEEL } from "page/colors.js";

const splitBy = (fields) => (row) =>
  fields.map(([field, name, paint]) => [name, row[field], paint]);

export const phasesOf = (phases) =>
  phases.map(({ name, time_us }) => [name, time_us, phaseColor(name)]);

export const activitiesOf = splitBy([
  ["kernel", "kernel", STEEL],
  ["memcpy", "copy", PINE],
  ["memset", "fill", PLUM],
  ["communication", "communication", phaseColor("communication")],
  ["runtime", "runtime", EARTH],
  ["data_loader", "data loader", phaseColor("data")],
  ["cpu_exec", "host operators", SKY],
  ["other", "other", phaseColor("remainder")],
]);

export const criticalPathOf = splitBy([
  ["host_us", "host", SKY],
  ["data_loading_us", "data loader", phaseColor("data")],
  ["compute_us", "kernel", STEEL],
  ["communication_us", "communication", phaseColor("communication")],
  ["launch_delay_us", "launch delay", EARTH],
  ["kernel_gaps_us", "gaps between kernels", phaseColor("remainder")],
]);

export const wallTimeOf = splitBy([
  ["training_us", "training", STEEL],
  ["setup_us", "set-up", phaseColor("set-up")],
  ["compiling_us", "compiling", phaseColor("compilation")],
  ["validation_us", "validation", phaseColor("validation")],
  ["checkpoints_us", "checkpoints", phaseColor("checkpoint")],
  ["stalls_us", "stalls", ALARM],
  ["other_us", "other", phaseColor("remainder")],
]);

/** Those that last all through a step come first, so that a stack of them has a level base. */
export const MEMORY_KINDS = [
  ["parameters", "parameters", STEEL],
  ["optimizer_state", "optimizer state", PLUM],
  ["gradients", "gradients", PINE],
  ["activations", "activations", SKY],
  ["other", "other", EARTH],
];

export const memoryKindsOf = splitBy(MEMORY_KINDS);

export const PASSES = ["forward", "backward", "optimizer"];

/** A layer's time on the host, with the suffix "_us", or with "_device_us" on the device. */
export const passesOf = (layer, suffix) =>
  PASSES.map((pass) => [pass, layer[pass + suffix] ?? 0, phaseColor(pass)]);
