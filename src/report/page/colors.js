// What has a meaning keeps one colour, in every view and in both themes.

const PHASES = new Map([
  ["forward", "#5b8def"],
  ["backward", "#45b58a"],
  ["optimizer", "#b083e6"],
  ["data", "#f0a03c"],
  ["communication", "#ec7373"],
  ["validation", "#4cbcd4"],
  ["compilation", "#c9b94a"],
  ["checkpoint", "#e28ac0"],
  ["remainder", "#9aa3b2"],
  ["set-up", "#c2b8a8"],
  ["between steps", "#a9b8ae"],
  ["teardown", "#b8adba"],
]);

const FOR_OWN_PHASES = ["#a5d65c", "#f7b9a1", "#f5d95e", "#9fe0d2", "#c08552", "#8f9bd6"];
const ownPhases = new Map();

/** A phase that the program named gets the next free colour, and keeps it. */
export function phaseColor(name) {
  if (!PHASES.has(name) && !ownPhases.has(name)) {
    const index = ownPhases.size;
    ownPhases.set(name, FOR_OWN_PHASES[index] ?? `hsl(${(index * 137) % 360} 35% 66%)`);
  }
  return PHASES.get(name) ?? ownPhases.get(name);
}

/** Gives colours in an order that does not depend on which view or rank is opened first. */
export function reservePhaseColors(ranks) {
  const phases = ranks.flatMap((rank) => rank.mean_phases);
  for (const { name } of phases.toSorted((one, other) => other.time_us - one.time_us)) {
    phaseColor(name);
  }
}

/** For what is no phase. None of them is close to a phase's colour. */
export const STEEL = "#47738f";
export const SKY = "#b4d2e6";
export const EARTH = "#8c6d46";
export const PINE = "#2c7560";
export const PLUM = "#74509f";
export const ALARM = "#d2402f";
