// The review: a queue, one patient's images, and the decision.

import { ask, lane, showProblem } from "./api.js";
import { findings, heading, sentence, withoutImages } from "./case.js";
import { hint, make, notice } from "./dom.js";
import { isDecided, queue } from "./queue.js";
import { keyed, toolbar } from "./toolbar.js";
import { Viewer } from "./viewer.js";

const view = document.getElementById("review");
const [arriving, loading, segmenting] = [lane(), lane(), lane()];
const DONE = { accept: "accepted", reject: "rejected", forget: "undecided again" };

/** Returns what is called with the address's patient whenever this view is arrived at. */
export function startReview() {
  let review = null;
  return (name) => arriving(async () => {
    review ??= new Review(await ask("queue"));
    review.queue.list.arrive(name);
  });
}

class Review {
  #shown = null;
  #proposal = null;
  #pointing = null;
  #saving = false;
  #steps = [];
  #viewer = new Viewer();
  #about = make("div.about");
  #findings = make("div.findings");
  #missing = make("div.missing");
  #said = make("p.said", { role: "status" });
  #buttons = {
    accept: keyed("Accept", "A", (event) => this.#decide("accept", event)),
    reject: keyed("Reject", "R", (event) => this.#decide("reject", event)),
    undo: keyed("Undo", "U", () => this.#undo()),
    forget: make("button", { type: "button", onclick: (event) => this.#decide("forget", event) }, "Take back"),
  };

  constructor({ entries, read_only: readOnly }) {
    this.readOnly = readOnly;
    const tools = toolbar(this.#viewer, () => this.#shown?.origin !== "own");
    for (const [name, button] of Object.entries(this.#buttons)) button.classList.add(name);
    view.append(make("div.desk", {},
      this.#about,
      make("div.images", {}, tools.element, this.#viewer.element, this.#missing),
      make("div.decision", {}, readOnly && notice(sentence(readOnly)), Object.values(this.#buttons), this.#said),
      this.#findings));
    this.queue = queue(view, entries, (name) => this.#load(name));
    this.#viewer.addEventListener("change", () => this.#enable());
    this.#viewer.addEventListener("point", ({ detail }) => this.#segment(detail));
    addEventListener("keydown", (event) => this.#onKey(event, tools.keys));
  }

  #onKey(event, viewerKeys) {
    const { target } = event;
    if (view.hidden || event.altKey || event.ctrlKey || event.metaKey || target.type === "search") return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (target.matches("input, select:not(.list)") && /^(Arrow|Page)/.test(key)) return;
    const own = {
      a: () => this.#decide("accept", event),
      r: () => this.#decide("reject", event),
      u: () => event.repeat || this.#undo(),
      l: () => this.#nextLesion(),
      Escape: () => this.#propose(null),
    };
    if (!(key in own || key in viewerKeys)) return;
    event.preventDefault();
    if (key in own) own[key]();
    else if (this.#viewer.volumes) viewerKeys[key](event);
  }

  /** The last patient's images go at once, so that they are never seen beside this one's name. */
  #load(name) {
    this.#shown = this.#proposal = this.#pointing = null;
    this.#viewer.close();
    this.#about.replaceChildren(hint(name ? `Reading the images of ${name}…` : "No patient matches."));
    this.#findings.replaceChildren();
    this.#missing.replaceChildren();
    showProblem();
    if (name) loading(() => this.#fetch(name));
  }

  async #fetch(patient) {
    const isWanted = () => this.queue.list.chosen === patient;
    const shown = await ask("case", { patient, following: this.queue.following(patient) }).catch((error) => {
      if (isWanted()) this.#about.replaceChildren();
      throw error;
    });
    if (!isWanted()) return;
    this.#shown = shown;
    this.queue.update(shown.entry);
    this.#about.replaceChildren(...heading(shown).filter(Boolean));
    if (shown.volumes) {
      this.#viewer.close();
      this.#viewer.tool = shown.mask ? "move" : "click";
      this.#viewer.open(patient, shown.volumes, shown.mask);
    } else {
      this.#missing.replaceChildren(withoutImages(shown));
    }
    this.#describe();
  }

  #describe() {
    const pick = (lesion) => this.#propose({ outline: lesion, doubts: [] });
    const busy = this.#pointing && notice("Segmenting there…");
    this.#findings.replaceChildren(...[busy, ...findings(this.#shown, this.#proposal, pick)].filter(Boolean));
    this.#enable();
  }

  #enable() {
    const { accept, reject, undo, forget } = this.#buttons;
    const free = !this.readOnly && !this.#saving;
    const seen = free && this.#shown && this.#viewer.isPainted && !this.#pointing;
    accept.disabled = !(seen && this.#viewer.outlineId);
    reject.disabled = !(seen && this.#shown.mask && !this.#proposal);
    undo.disabled = !(free && this.#steps.length);
    forget.hidden = !(this.#shown && isDecided(this.#shown.entry));
    forget.disabled = !free;
  }

  /** Null goes back to the patient's mask. */
  #propose(proposal, box = null) {
    if (!this.#shown?.volumes) return;
    this.#pointing = null;
    this.#proposal = proposal?.outline.id === this.#shown.mask?.id ? null : proposal;
    this.#viewer.box = box;
    this.#viewer.showOutline(this.#proposal?.outline ?? this.#shown.mask);
    this.#describe();
  }

  #nextLesion() {
    const lesions = this.#shown?.lesions ?? [];
    const at = lesions.findIndex((lesion) => lesion.id === this.#viewer.outlineId);
    if (lesions.length) this.#propose({ outline: lesions[(at + 1) % lesions.length], doubts: [] });
  }

  #segment(where) {
    const pointing = { patient: this.#shown.entry.name, ...where };
    this.#pointing = pointing;
    showProblem();
    this.#describe();
    segmenting(async () => {
      try {
        const proposal = await ask("segment", pointing);
        if (this.#pointing === pointing) this.#propose(proposal, this.#viewer.box);
      } catch (error) {
        if (this.#pointing !== pointing) return;
        this.#pointing = null;
        this.#describe();
        throw error;
      }
    });
  }

  /** A key that is held down, or the second click of two, would decide on a patient whom no one has looked at. */
  #decide(decision, event) {
    if (this.#buttons[decision].disabled || event.repeat || event.detail > 1) return;
    const patient = this.#shown.entry.name;
    const verdict = { patient, decision, seen: this.#shown.seen, instead: this.#proposal?.outline.id };
    const following = decision === "forget" ? null : this.queue.following(patient);
    this.#save(async () => {
      const { entry, step } = await ask("decide", verdict).catch((error) => this.#afterRefusal(patient, error));
      this.#steps.push(step);
      this.queue.update(entry);
      const last = decision !== "forget" && !following ? " That was the last one listed. Repeat the command to apply your decisions." : "";
      this.#said.textContent = `${patient} is ${DONE[decision]}.${last}`;
      if (this.queue.list.chosen === patient) this.#goTo(following ?? patient);
    });
  }

  /** A page that showed an outdated mask shows the present one. Any other refusal keeps the reviewer's work. */
  async #afterRefusal(patient, error) {
    const now = await ask("case", { patient }).catch(() => null);
    if (now && this.#shown?.entry.name === patient && now.seen !== this.#shown.seen) this.#load(patient);
    throw error;
  }

  #undo() {
    if (this.#buttons.undo.disabled) return;
    this.#save(async () => {
      const { entry } = await ask("undo", { step: this.#steps.pop() });
      this.queue.update(entry);
      this.#said.textContent = `The last decision on ${entry.name} is undone.`;
      this.#goTo(entry.name);
    });
  }

  async #save(write) {
    this.#saving = true;
    this.#said.textContent = "";
    this.#enable();
    await write().catch((error) => showProblem(error.message));
    this.#saving = false;
    this.#enable();
  }

  #goTo(name) {
    if (this.queue.list.chosen === name) this.#load(name);
    else this.queue.list.choose(name);
  }
}
