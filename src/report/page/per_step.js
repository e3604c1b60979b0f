// Totals that can be shown for each step instead. One choice holds for the whole page.

import { el } from "page/dom.js";
import { counted } from "page/format.js";

let isPerStep = false;

function refresh(node) {
  node.textContent = isPerStep ? node.dataset.perStep : node.dataset.total;
  return node;
}

function choose(wanted) {
  isPerStep = wanted;
  for (const node of document.querySelectorAll("[data-per-step]")) {
    refresh(node);
  }
  for (const button of document.querySelectorAll(".switch button")) {
    button.setAttribute("aria-pressed", String(button.value === String(isPerStep)));
  }
}

/** Text that follows the switch. */
export const totalOrPerStep = (total, perStep) =>
  refresh(el("span", { "data-total": total, "data-per-step": perStep }));

/** For a card's heading. With one step or none there is nothing to choose. */
export function perStepSwitch(steps) {
  const button = (label, value) =>
    el(
      "button",
      {
        type: "button",
        value: String(value),
        "aria-pressed": String(value === isPerStep),
        onclick: () => choose(value),
      },
      label,
    );
  return (
    steps > 1 &&
    el(
      "span",
      { class: "switch", role: "group", "aria-label": "Figures" },
      button(`Total of ${counted(steps, "step")}`, false),
      button("Per step", true),
    )
  );
}
