// What is said about the patient under review.

import { card, hint, make, notice, pictures } from "./dom.js";
import { KINDS } from "./queue.js";

const ORIGINS = {
  automatic: "The segmenter's mask", guided: "The segmenter's mask, from the box or side", own: "Your own mask",
  chosen: "The mask chosen here",
};
const NOTABLE_TILT_DEGREES = 5;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const milliliters = ({ volume_ml: volume }) => `${volume.toLocaleString("en", { maximumSignificantDigits: 3 })} mL`;

export function heading({ entry }) {
  const reasons = entry.reasons.map((reason) => make("li", {}, sentence(reason)));
  return [
    make("div.heading", {}, make("h2", {}, entry.name), make(`span.status.${entry.kind}`, {}, KINDS[entry.kind])),
    reasons.length > 0 && make("ul.reasons", {}, reasons),
  ];
}

/** `proposal` is shown in place of the mask, if there is one. `onLesion` is called with a lesion that is picked. */
export function findings(shown, proposal, onLesion) {
  if (!shown.volumes) return [];
  const { mask, lesions, volumes } = shown;
  const outline = proposal?.outline ?? mask;
  const lesionButton = (lesion, at) =>
    make("button", { type: "button", ariaPressed: String(lesion.id === outline?.id), onclick: () => onLesion(lesion) },
      `${at + 1}: ${milliliters(lesion)}`);
  const tilt = volumes.tilt_degrees > NOTABLE_TILT_DEGREES && `the planes are the scan's own, which is tilted by ${Math.round(volumes.tilt_degrees)}°`;
  const offersLesions = lesions.some((lesion) => lesion.id !== mask?.id);
  return [
    outline && card(proposal ? "New mask, not yet saved" : ORIGINS[shown.origin],
      make("p", {}, `${milliliters(outline)}, ${Math.round(outline.span_mm)} mm across`),
      hint(`Enhancement: ${enhancement(outline, volumes)}`),
      proposal?.doubts.map((doubt) => notice(sentence(doubt))),
      proposal && hint("Accept saves it. Esc drops it.")),
    !outline && notice("If you see the tumor, click on it or draw a box around it."),
    offersLesions && card("Lesions found", make("div.lesions", {}, lesions.map(lesionButton)),
      hint("The others are outlined in blue. L goes to the next.")),
    shown.origin === "own" && hint("The cohort table gives this mask, so it is corrected in its own file."),
    ...[tilt, ...shown.notes].filter(Boolean).map((note) => hint(sentence(note))),
  ];
}

export function withoutImages({ unreadable, previews }) {
  return card("The images cannot be shown", notice(sentence(unreadable)),
    hint("If they have moved, put them back, or correct the cohort table and start the explorer with --cohort. No decision can be made without them."),
    pictures("planes", previews));
}

function enhancement({ enhancement_percent: percents }, { phases }) {
  const signed = (percent) => `${percent < 0 ? "−" : "+"}${Math.abs(Math.round(percent))}%`;
  return phases.slice(1).map((phase, at) => `${phase}\u00a0${signed(percents[at + 1])}`).join(", ");
}
