// One plane on a canvas, in true proportions and as radiologists view it. Array axes run superior, posterior and left.

import { make } from "./dom.js";

/** By the axis that a plane is cut across. `edges` are the directions at its left, right, top and bottom. */
export const PLANES = [
  { name: "Axial", across: 2, down: 1, edges: "RLAP" },
  { name: "Coronal", across: 2, down: 0, edges: "RLSI" },
  { name: "Sagittal", across: 1, down: 0, edges: "APSI" },
];
const SIDES = ["left", "right", "top", "bottom"];
const SHOWN = 1;
const OTHER_LESION = 2;
const COLORS = { mask: "#ffbe00", proposal: "#3ddc84", other: "#4cc3ff", box: "#ff7ad9" };
const RULERS_MM = [100, 50, 20, 10, 5, 2, 1];

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Pane {
  #pixels = document.createElement("canvas");
  #edges = SIDES.map((side) => make(`span.edge.${side}`, { ariaHidden: "true" }));
  #title = make("span.title");
  #ruler = make("span.ruler");
  #cursor = make("span.cursor");
  #size = { width: 0, height: 0 };
  #paintedFrom = [];
  #plane = null;
  #matrix = new DOMMatrix();

  /** `view` is shared with the other panes. A projection always shows the whole scan. */
  constructor(view, axis, isProjection) {
    Object.assign(this, { view, axis, isProjection });
    this.canvas = make("canvas", { role: "img" });
    this.screen = make("div.screen", {}, this.canvas, this.#cursor, this.#edges, this.#title, this.#ruler);
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(this.screen);
  }

  /** What the painted plane was asked for with, or null. */
  get question() {
    return this.#plane?.question ?? null;
  }

  clear() {
    this.#plane = null;
    this.draw();
  }

  /** `bytes` holds a float32 for each voxel, and then a byte of flags for each. */
  take(question, bytes) {
    const { across, down } = PLANES[question.axis];
    const width = this.view.volumes.shape[across];
    const height = this.view.volumes.shape[down];
    const flags = new Uint8Array(bytes, 4 * width * height);
    this.#plane = {
      question, width, height,
      values: new Float32Array(bytes, 0, width * height),
      outline: border(flags, width, height, SHOWN),
      others: border(flags, width, height, OTHER_LESION),
      range: null,
    };
    this.draw();
  }

  /** The canvas is painted only if it would differ, so a step through one plane costs the others little. */
  draw() {
    const { view } = this;
    const plane = this.#plane;
    this.screen.classList.toggle("empty", !plane);
    const inputs = plane ? [plane, this.#size, view.center, view.fieldMm, view.rangeOf(plane.question.image), view.showsOutline, view.box] : [null];
    if (inputs.some((input, at) => input !== this.#paintedFrom[at])) this.#paint();
    this.#paintedFrom = inputs;
    if (plane) this.#placeCursor();
  }

  #paint() {
    const { canvas, view } = this;
    const { width, height } = this.#size;
    const context = canvas.getContext("2d", { alpha: false });
    context.reset();
    if (!this.#plane) return;
    this.#label();
    if (!width) return;
    this.#place(width, height);
    this.#shade();
    context.scale(canvas.width / width, canvas.height / height);
    context.save();
    context.setTransform(context.getTransform().multiply(this.#matrix));
    context.drawImage(this.#pixels, 0, 0);
    context.restore();
    if (!view.showsOutline) return;
    this.#stroke(context, this.#plane.others, COLORS.other, 1);
    this.#stroke(context, this.#plane.outline, this.question.outline === view.maskId ? COLORS.mask : COLORS.proposal, 1.5);
    if (view.box) this.#drawBox(context);
  }

  #resize({ width, height }) {
    this.#size = { width, height };
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.draw();
  }

  /** The place under a pointer, in voxels from the grid's corner. Its depth is the cursor's. */
  placeAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return this.#placeOf(clientX - left, clientY - top);
  }

  voxelAt(event) {
    return this.placeAt(event).map((at, axis) => clamp(Math.floor(at), 0, this.view.volumes.shape[axis] - 1));
  }

  /** The place in the middle of the pane, which near the scan's edge is not the view's center. */
  get middle() {
    const { across, down } = PLANES[this.question.axis];
    const place = this.#placeOf(this.#size.width / 2, this.#size.height / 2);
    return this.view.center.with(across, place[across]).with(down, place[down]);
  }

  #placeOf(x, y) {
    const { across, down } = PLANES[this.question.axis];
    const point = this.#matrix.inverse().transformPoint({ x, y });
    return this.view.cursor.with(across, point.x).with(down, point.y);
  }

  /** From what was painted, so that a late slice never bears the next one's number. */
  #label() {
    const { axis, index, image } = this.question;
    const { name, edges } = PLANES[axis];
    const where = index === null ? "projection" : `${index + 1}/${this.view.volumes.shape[axis]}`;
    this.#title.textContent = this.canvas.ariaLabel = `${name} ${where} · ${image}`;
    this.#edges.forEach((edge, side) => (edge.textContent = edges[side]));
  }

  #place(width, height) {
    const { across, down } = PLANES[this.question.axis];
    const { shape, spacing_mm: spacing } = this.view.volumes;
    const fitting = Math.min(width / (shape[across] * spacing[across]), height / (shape[down] * spacing[down]));
    const pxPerMm = this.isProjection ? fitting : Math.max(fitting, Math.min(width, height) / this.view.fieldMm);
    const middle = (axis, px) => {
      const half = Math.min(px / pxPerMm / spacing[axis], shape[axis]) / 2;
      return clamp(this.view.center[axis], half, shape[axis] - half);
    };
    const headUp = down === 0 ? -1 : 1;
    this.#matrix = new DOMMatrix()
      .translate(width / 2, height / 2)
      .scale(pxPerMm * spacing[across], headUp * pxPerMm * spacing[down])
      .translate(-middle(across, width), -middle(down, height));
    const rulerMm = RULERS_MM.find((mm) => mm * pxPerMm < width / 3) ?? 1;
    this.#ruler.textContent = `${rulerMm} mm`;
    this.#ruler.style.width = `${rulerMm * pxPerMm}px`;
  }

  #shade() {
    const plane = this.#plane;
    const range = this.view.rangeOf(plane.question.image);
    if (plane.range === range) return;
    plane.range = range;
    const { values } = plane;
    const image = new ImageData(plane.width, plane.height);
    const { data } = image;
    const black = range.level - range.width / 2;
    const gain = 255 / range.width;
    for (let at = 0; at < values.length; at++) {
      data[4 * at] = data[4 * at + 1] = data[4 * at + 2] = (values[at] - black) * gain;
      data[4 * at + 3] = 255;
    }
    Object.assign(this.#pixels, { width: plane.width, height: plane.height });
    this.#pixels.getContext("2d").putImageData(image, 0, 0);
  }

  #stroke(context, path, strokeStyle, lineWidth) {
    const placed = new Path2D();
    placed.addPath(path, this.#matrix);
    Object.assign(context, { strokeStyle, lineWidth, lineCap: "square" });
    context.stroke(placed);
  }

  #placeCursor() {
    const { across, down } = PLANES[this.question.axis];
    const { x, y } = this.#matrix.transformPoint({ x: this.view.cursor[across] + 0.5, y: this.view.cursor[down] + 0.5 });
    this.#cursor.hidden = !this.view.showsOutline;
    this.#cursor.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
  }

  #drawBox(context) {
    const { across, down } = PLANES[this.question.axis];
    const [first, last] = this.view.box;
    const path = new Path2D();
    path.rect(first[across], first[down], last[across] + 1 - first[across], last[down] + 1 - first[down]);
    this.#stroke(context, path, COLORS.box, 1);
  }
}

/** The edges between the voxels that have this flag and those that have not. */
function border(flags, width, height, flag) {
  const path = new Path2D();
  const has = (x, y) => x >= 0 && x < width && y >= 0 && y < height && flags[y * width + x] & flag;
  const line = (x, y, toX, toY) => {
    path.moveTo(x, y);
    path.lineTo(toX, toY);
  };
  for (let at = 0; at < flags.length; at++) {
    if (!(flags[at] & flag)) continue;
    const x = at % width;
    const y = Math.floor(at / width);
    if (!has(x - 1, y)) line(x, y, x, y + 1);
    if (!has(x + 1, y)) line(x + 1, y, x + 1, y + 1);
    if (!has(x, y - 1)) line(x, y, x + 1, y);
    if (!has(x, y + 1)) line(x, y + 1, x + 1, y + 1);
  }
  return path;
}
