// The list of patients, and one patient's results.

import { ask, lane, showProblem } from "./api.js";
import { card, hint, make, matches, notice, pictures } from "./dom.js";
import { scoreTable } from "./scores.js";
import { workbench } from "./workbench.js";

const STATUS_WORDS = { ok: "OK", failed: "Failed", "out-of-range": "Out of range" };
const [view, find, status, list, position, previous, next, result] =
  ["patients", "find-patient", "status", "list", "position", "previous", "next", "patient"]
    .map((id) => document.getElementById(id));
const loading = lane();

export function startPatients(overview) {
  const count = (wanted) => overview.patients.filter(([, kind]) => kind === wanted).length;
  const kinds = Object.entries(STATUS_WORDS).filter(([kind]) => count(kind));
  status.append(
    new Option(`All (${overview.patients.length})`, ""),
    ...kinds.map(([kind, word]) => new Option(`${word} (${count(kind)})`, kind)),
  );

  const narrow = matchMedia("(max-width: 760px)");
  narrow.onchange = () => (list.size = narrow.matches ? 1 : 20);
  narrow.onchange();

  const show = () => showSelected(overview);
  const step = (by) => {
    list.selectedIndex = Math.max(0, Math.min(list.length - 1, list.selectedIndex + by));
    show();
  };
  find.oninput = status.onchange = () => {
    fillList(overview.patients);
    show();
  };
  list.onchange = show;
  previous.onclick = () => step(-1);
  next.onclick = () => step(1);
  addEventListener("keydown", (event) => onKey(event, step));
  find.oninput();
}

function onKey(event, step) {
  if (view.hidden || event.altKey || event.ctrlKey || event.metaKey) return;
  const { key, target } = event;
  const inField = target.matches("input, select") && target !== list;
  const steps = target === find ? { ArrowUp: -1, ArrowDown: 1 } : inField ? {} : { ArrowLeft: -1, ArrowRight: 1 };
  if (key in steps) step(steps[key]);
  else if (key === "Enter" && target === find) list.focus();
  else if (key === "/" && target.type !== "search") find.select();
  else return;
  event.preventDefault();
}

function fillList(patients) {
  const found = patients.filter(([name, kind]) => [kind, ""].includes(status.value) && matches(name, find.value));
  const option = ([name, kind]) =>
    make(`option.${kind}`, { value: name }, name, kind !== "ok" && ` · ${STATUS_WORDS[kind].toLowerCase()}`);
  const place = (wanted) => found.findIndex(([name]) => name === wanted);
  list.replaceChildren(...found.map(option));
  list.selectedIndex = [place(find.value), place(sessionStorage.getItem("patient")), 0].find((at) => at >= 0);
}

function showSelected(overview) {
  const name = list.value;
  position.value = `${list.selectedIndex + 1} of ${list.length}`;
  if (result.dataset.patient === name) return;
  result.dataset.patient = name;
  showProblem();
  if (!name) return result.replaceChildren(hint("No patient matches."));
  sessionStorage.setItem("patient", name);
  result.ariaBusy = "true";
  loading(async () => {
    let parts = [];
    try {
      parts = patientParts(await ask("patient", { name }), overview);
    } finally {
      // After a failure too: one patient's pictures must never stay beside another's name.
      if (result.dataset.patient) result.replaceChildren(...parts);
      result.ariaBusy = String(result.dataset.patient !== name && list.length > 0);
    }
  });
}

function patientParts(patient, overview) {
  const scores = patient.scores.length > 0 && scoreTable(patient.scores);
  const tiles = [patient.own_tile, patient.virtual].filter(Boolean);
  const heading = make("div.heading", {},
    make("h2", {}, patient.name),
    make(`span.status.${patient.status}`, {}, STATUS_WORDS[patient.status]),
    hint(patient.source));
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
    workbench({ patient: patient.name }, { ...patient.virtual, label: "As predicted" }, overview.about_tile && scores);
  return [heading, ...patient.warnings.map(notice), make("div.columns", {}, findings, bench, background)];
}
