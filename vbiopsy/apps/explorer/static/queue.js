// The queue of a review. Its order is that of when the page was loaded, so no decision moves anyone.

import { make } from "./dom.js";
import { picker } from "./picker.js";

export const KINDS = {
  "needs-review": "Doubtful", taken: "Doubtful, but used", "no-mask": "No mask", undoubted: "No doubt",
  accepted: "Accepted", rejected: "Rejected",
};
export const isDecided = ({ kind }) => kind === "accepted" || kind === "rejected";
const isDoubtful = ({ kind }) => kind === "needs-review" || kind === "taken";

export function queue(view, first, show) {
  const entries = new Map(first.map((entry) => [entry.name, entry]));
  const list = picker(view, KINDS, show);
  const bar = make("progress", { ariaLabel: "Decided" });
  const tally = make("p.hint");
  view.querySelector("aside").prepend(make("div.progress", {}, bar, tally));

  function fill() {
    const all = [...entries.values()];
    const note = ({ kind, reasons }) => kind !== "undoubted" && ((isDoubtful({ kind }) && reasons[0]) || KINDS[kind].toLowerCase());
    list.setEntries(all.map((entry) => ({ ...entry, note: note(entry) })));
    Object.assign(bar, { max: all.length, value: all.filter(isDecided).length });
    tally.textContent = `${bar.value} of ${all.length} decided; ${all.filter(isDoubtful).length} doubtful left`;
  }
  fill();

  return {
    list,
    update(entry) {
      if (JSON.stringify(entry) === JSON.stringify(entries.get(entry.name))) return;
      entries.set(entry.name, entry);
      fill();
    },
    /** Where a decision on this patient leads: the next who is listed and undecided, and then any that were skipped. */
    following(name) {
      const names = list.listed();
      const at = names.indexOf(name);
      const later = names.slice(at + 1);
      const waits = (other) => !isDecided(entries.get(other));
      const skipped = names.slice(0, Math.max(at, 0)).filter((other) => entries.get(other).kind !== "no-mask");
      const rereading = entries.has(name) && isDecided(entries.get(name));
      return (rereading ? later[0] : later.find(waits)) ?? skipped.find(waits) ?? null;
    },
  };
}
