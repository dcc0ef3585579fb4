// The buttons above the viewer, and the keys that do the same.

import { make } from "./dom.js";
import { ZOOM_STEP } from "./gestures.js";
import { SUBTRACTION } from "./viewer.js";

const TOOLS = { move: ["Move", "M"], click: ["Click", "C"], box: ["Box", "B"] };
const HINTS = [["↑ ↓", "or wheel: slice"], ["P", "phase"], ["S", "subtraction"]];
const RANGE_STEPS = 100;
const PAGE_OF_SLICES = 5;

export const keyed = (text, key, onclick) =>
  make("button", { type: "button", ariaKeyShortcuts: key, onclick }, text, make("kbd", { ariaHidden: "true" }, key));

/** `canSegment` says whether the tools that segment apply to the patient shown. */
export function toolbar(viewer, canSegment) {
  const setTool = (tool) => (tool === "move" || canSegment()) && viewer.update({ tool });
  const keys = {
    ArrowUp: () => viewer.stepSlice(viewer.active, 1),
    ArrowDown: () => viewer.stepSlice(viewer.active, -1),
    PageUp: () => viewer.stepSlice(viewer.active, PAGE_OF_SLICES),
    PageDown: () => viewer.stepSlice(viewer.active, -PAGE_OF_SLICES),
    p: ({ shiftKey }) => viewer.stepPhase(shiftKey ? -1 : 1),
    s: () => viewer.update({ image: viewer.image === SUBTRACTION ? viewer.volumes.post : SUBTRACTION }),
    o: () => viewer.update({ showsOutline: !viewer.showsOutline }),
    m: () => setTool("move"),
    c: () => setTool("click"),
    b: () => setTool("box"),
    "+": () => viewer.zoom(ZOOM_STEP),
    "=": () => viewer.zoom(ZOOM_STEP),
    "-": () => viewer.zoom(1 / ZOOM_STEP),
    0: () => viewer.showWhole(),
  };

  const images = make("div.group", { role: "group", ariaLabel: "Image" });
  const outline = keyed("Outline", "O", keys.o);
  const tools = Object.entries(TOOLS).map(([tool, [text, key]]) => Object.assign(keyed(text, key, () => setTool(tool)), { value: tool }));
  const zoom = (text, ariaLabel, onclick) => make("button", { type: "button", ariaLabel, onclick }, text);
  const element = make("fieldset.toolbar", {},
    images,
    make("div.group", { role: "group", ariaLabel: "Tool" }, tools),
    outline,
    make("div.group", {}, zoom("−", "Zoom out", keys["-"]), zoom("+", "Zoom in", keys["+"]), keyed("Whole", "0", keys[0])),
    rangeSlider(viewer, "Level", "level"),
    rangeSlider(viewer, "Width", "width"),
    make("p.keys", {}, HINTS.flatMap(([key, does]) => [make("kbd", {}, key), ` ${does} `])));

  let listedFor = null;
  viewer.addEventListener("change", () => {
    element.disabled = !viewer.volumes;
    if (!viewer.volumes) return;
    if (listedFor !== viewer.volumes) images.replaceChildren(...viewer.images.map((image, at) => imageButton(viewer, image, at)));
    listedFor = viewer.volumes;
    for (const button of images.children) button.ariaPressed = String(button.value === viewer.image);
    for (const button of tools) {
      button.ariaPressed = String(button.value === viewer.tool);
      button.disabled = button.value !== "move" && !canSegment();
    }
    outline.ariaPressed = String(viewer.showsOutline);
    viewer.element.dataset.tool = viewer.tool;
  });
  return { element, keys };
}

function imageButton(viewer, image, at) {
  const { post, times_s: times } = viewer.volumes;
  const title = image === SUBTRACTION ? `${post} minus pre` : times && at > 0 ? `${Math.round(times[at])} s after the injection` : "";
  return make("button", { type: "button", value: image, title, onclick: () => viewer.update({ image }) }, image);
}

/** From nothing to twice the first white. */
function rangeSlider(viewer, text, part) {
  const slider = make("input", { type: "range", min: 0, max: 2 * RANGE_STEPS });
  slider.oninput = () => viewer.setRange({ [part]: (slider.valueAsNumber / RANGE_STEPS) * viewer.white });
  slider.onpointerup = () => slider.blur();
  viewer.addEventListener("change", () => {
    if (viewer.volumes) slider.value = (viewer.rangeOf(viewer.image)[part] / viewer.white) * RANGE_STEPS;
  });
  return make("label", {}, text, slider);
}
