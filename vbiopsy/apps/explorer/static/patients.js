// The list of patients, and one patient's results.

import { addressOf } from "./address.js";
import { ask, lane, showProblem } from "./api.js";
import { card, hint, make, notice, pictures } from "./dom.js";
import { picker } from "./picker.js";
import { scoreTable } from "./scores.js";
import { workbench } from "./workbench.js";

const STATUS_WORDS = { ok: "OK", "needs-review": "Needs review", rejected: "Rejected", failed: "Failed", "out-of-range": "Out of range" };
const result = document.getElementById("patient");
const loading = lane();

/** Returns what is called with the address's patient whenever this view is arrived at. */
export function startPatients(overview) {
  const list = picker(document.getElementById("patients"), STATUS_WORDS, (name) => showPatient(name, list, overview));
  list.setEntries(overview.patients.map(([name, kind]) => ({ name, kind, note: kind !== "ok" && STATUS_WORDS[kind]?.toLowerCase() })));
  return (name) => {
    const again = list.chosen && (!name || name === list.chosen); // a review may since have outdated the results
    list.arrive(name);
    if (again && overview.reviews) showPatient(list.chosen, list, overview);
  };
}

function showPatient(name, list, overview) {
  showProblem();
  result.ariaBusy = String(Boolean(name));
  if (!name) return result.replaceChildren(hint("No patient matches."));
  loading(async () => {
    let parts = [];
    try {
      parts = patientParts(await ask("patient", { name }), overview);
    } finally {
      // After a failure too: one patient's pictures must never stay beside another's name.
      if (list.chosen) result.replaceChildren(...parts);
      result.ariaBusy = String(Boolean(list.chosen) && list.chosen !== name);
    }
  });
}

function patientParts(patient, overview) {
  const scores = patient.scores.length > 0 && scoreTable(patient.scores);
  const tiles = [patient.own_tile, patient.virtual].filter(Boolean);
  const heading = make("div.heading", {},
    make("h2", {}, patient.name),
    make(`span.status.${patient.status}`, {}, STATUS_WORDS[patient.status]),
    hint(patient.source),
    overview.reviews && make("a", { href: addressOf("review", patient.name) }, "Review the mask"));
  const findings = make("div.findings", {},
    tiles.length > 0 && card("Histology",
      patient.mosaic && pictures("mosaic", [patient.mosaic]),
      make("div.tiles", {}, pictures("large", tiles), pictures("small", patient.further_tiles)),
      hint(patient.about_tiles)),
    scores && card("Scores", scores.element, hint(patient.about_scores)));
  const background = make("div.findings", {},
    patient.mri.length > 0 && card("MRI with the tumor mask",
      pictures("planes", patient.mri), notice(patient.mask_doubts), hint(patient.about_mri)),
    patient.notes && card("Notes", hint(patient.notes)),
    overview.verdict && patient.scores.length > 0 && card("How well the model did", hint(overview.verdict)));
  const bench = overview.draws && patient.virtual &&
    workbench({ patient: patient.name }, patient.name, { ...patient.virtual, label: "As predicted" }, overview.about_tile && scores);
  return [heading, ...patient.warnings.map(notice), make("div.columns", {}, findings, bench, background)];
}
