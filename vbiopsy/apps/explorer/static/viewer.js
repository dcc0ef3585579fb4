// Three planes and a projection of one study, which share a cursor, a zoom and a window.

import { ask, lane, post } from "./api.js";
import { make } from "./dom.js";
import { listenToPointer } from "./gestures.js";
import { PLANES, Pane, clamp } from "./pane.js";

export const SUBTRACTION = "sub";
const LEAST_FIELD_MM = 15;
const FIRST_FIELD_MM = 130;
const FIELD_OVER_TUMOR = 1.6;

/**
 * It sends "change" when what it shows has changed, and "point", with a voxel and for a box its opposite corner, when
 * the reviewer asks to segment there.
 */
export class Viewer extends EventTarget {
  patient = null;
  volumes = null;
  maskId = null;
  outlineId = null;
  image = SUBTRACTION;
  tool = "move";
  box = null;
  showsOutline = true;
  #ranges = {};
  #lanes = new Map();

  constructor() {
    super();
    this.slices = PLANES.map((_, axis) => new Pane(this, axis, false));
    this.projection = new Pane(this, 0, true);
    this.panes = [...this.slices, this.projection];
    this.active = this.slices[0];
    this.element = make("div.panes", {}, this.panes.map((pane) => this.#frame(pane)));
  }

  /** Whether the three slices on the screen bear the outline that a decision would be about. */
  get isPainted() {
    return this.slices.every(({ question }) => question && question.outline === this.outlineId);
  }

  get images() {
    return [...this.volumes.phases, SUBTRACTION];
  }

  get white() {
    return this.image === SUBTRACTION ? this.volumes.subtraction_white : this.volumes.phase_white;
  }

  close() {
    this.patient = this.volumes = null;
    for (const pane of this.panes) pane.clear();
    this.#changed();
  }

  /** The kind of image stays as it was for the last patient. */
  open(patient, volumes, mask) {
    Object.assign(this, { patient, volumes, maskId: mask?.id ?? null, box: null });
    if (!this.images.includes(this.image)) this.image = volumes.post;
    this.projection.axis = volumes.projection_axis;
    this.active = this.slices[volumes.projection_axis];
    this.cursor = volumes.shape.map((length) => Math.floor(length / 2));
    this.center = this.cursor;
    this.fieldMm = this.#wholeMm;
    this.#resetRanges();
    this.showOutline(mask);
  }

  showOutline(outline) {
    this.outlineId = outline?.id ?? null;
    this.showsOutline = true;
    if (outline) {
      this.cursor = this.center = outline.center;
      this.fieldMm = Math.min(this.#wholeMm, Math.max(FIRST_FIELD_MM, FIELD_OVER_TUMOR * outline.span_mm));
    }
    this.update();
  }

  /** Takes any of the public fields. */
  update(changes = {}) {
    Object.assign(this, changes);
    if (this.volumes) {
      for (const pane of this.panes) {
        pane.draw();
        this.#lanes.get(pane)(() => this.#fetch(pane));
      }
    }
    this.#changed();
  }

  stepSlice(pane, by) {
    if (!pane.isProjection) this.setSlice(pane, this.cursor[pane.axis] + by);
  }

  setSlice(pane, index) {
    this.update({ cursor: this.cursor.with(pane.axis, clamp(index, 0, this.volumes.shape[pane.axis] - 1)) });
  }

  stepPhase(by) {
    const { phases, post } = this.volumes;
    this.update({ image: this.image === SUBTRACTION ? post : phases.at((phases.indexOf(this.image) + by) % phases.length) });
  }

  zoom(factor) {
    this.update({ fieldMm: clamp(this.fieldMm / factor, LEAST_FIELD_MM, this.#wholeMm) });
  }

  showWhole() {
    this.#resetRanges();
    this.update({ fieldMm: this.#wholeMm });
  }

  rangeOf(image) {
    return this.#ranges[image === SUBTRACTION ? SUBTRACTION : "phases"];
  }

  setRange(changes) {
    const range = { ...this.rangeOf(this.image), ...changes };
    range.width = Math.max(range.width, this.white / 100);
    this.#ranges[this.image === SUBTRACTION ? SUBTRACTION : "phases"] = range;
    this.update();
  }

  /** A click in the projection leads to the voxel that it shows. */
  async click(pane, voxel) {
    const { patient } = this;
    const cursor = pane.isProjection ? await ask("brightest", { patient, image: pane.question.image, axis: pane.question.axis, voxel }) : voxel;
    if (patient !== this.patient) return;
    this.update(pane.isProjection ? { cursor, center: cursor } : { cursor });
    if (this.tool !== "click") return;
    this.update({ box: null });
    this.point(cursor, null);
  }

  point(voxel, opposite) {
    this.dispatchEvent(new CustomEvent("point", { detail: { voxel, opposite } }));
  }

  get #wholeMm() {
    return Math.max(...this.volumes.shape.map((length, axis) => length * this.volumes.spacing_mm[axis]));
  }

  #resetRanges() {
    const upTo = (white) => ({ level: white / 2, width: white });
    this.#ranges = { phases: upTo(this.volumes.phase_white), [SUBTRACTION]: upTo(this.volumes.subtraction_white) };
  }

  async #fetch(pane) {
    const { patient, volumes, image, outlineId: outline } = this;
    if (!volumes) return;
    const question = { patient, image, axis: pane.axis, index: pane.isProjection ? null : this.cursor[pane.axis], outline };
    if (JSON.stringify(question) === JSON.stringify(pane.question)) return;
    try {
      const bytes = await (await post("plane", question)).arrayBuffer();
      if (volumes === this.volumes) pane.take(question, bytes);
    } catch (error) {
      if (volumes !== this.volumes) return;
      pane.clear();
      throw error;
    } finally {
      this.#changed();
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }

  #frame(pane) {
    const name = pane.isProjection ? "Projection" : PLANES[pane.axis].name;
    const enlarge = make("button.enlarge", { type: "button", ariaLabel: `Enlarge the ${name.toLowerCase()} view`, ariaPressed: "false" }, "⤢");
    const control = pane.isProjection ? this.#projectionMenu() : this.#sliceSlider(pane, name);
    const frame = make("div.pane", { role: "group", ariaLabel: name }, pane.screen, make("div.under", {}, control, enlarge));
    enlarge.onclick = () => (enlarge.ariaPressed = String(frame.classList.toggle("enlarged")));
    frame.onpointerenter = () => pane.isProjection || (this.active = pane);
    this.#lanes.set(pane, lane());
    listenToPointer(pane, this);
    return frame;
  }

  #sliceSlider(pane, name) {
    const slider = make("input", { type: "range", min: 0, ariaLabel: `${name} slice` });
    slider.oninput = () => this.setSlice(pane, slider.valueAsNumber);
    slider.onpointerup = () => slider.blur(); // the arrow keys go back to stepping through patients
    this.addEventListener("change", () => {
      slider.disabled = !this.volumes;
      if (!this.volumes) return;
      slider.max = this.volumes.shape[pane.axis] - 1;
      slider.value = this.cursor[pane.axis];
    });
    return slider;
  }

  #projectionMenu() {
    const menu = make("select", { ariaLabel: "Direction of the projection" }, PLANES.map(({ name }, axis) => new Option(name, axis)));
    menu.onchange = () => {
      this.projection.axis = Number(menu.value);
      this.update();
    };
    this.addEventListener("change", () => (menu.value = this.projection.axis));
    return menu;
  }
}
