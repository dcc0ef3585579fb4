// What the mouse or a finger does in a pane.

import { showProblem } from "./api.js";
import { PLANES, clamp } from "./pane.js";

export const ZOOM_STEP = 1.25;
const LEAST_DRAG_PX = 4;
const WINDOW_DRAG_PX = 250;
const WHEEL_STEP_PX = 40;

export function listenToPointer(pane, viewer) {
  const { canvas } = pane;
  let drag = null;
  let wheeled = 0;

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (start) => {
    if (!pane.question) return;
    canvas.setPointerCapture(start.pointerId);
    const boxes = viewer.tool === "box" && start.button === 0;
    const gesture = start.button === 2 ? windowing : pane.isProjection ? () => ({}) : boxes ? boxing : panning;
    drag = { start, volumes: viewer.volumes, moved: false, ...gesture(pane, viewer, start) };
  };
  canvas.onpointermove = (event) => {
    if (drag?.volumes !== viewer.volumes || !pane.question) return;
    drag.moved ||= Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) > LEAST_DRAG_PX;
    if (drag.moved) drag.move?.(event);
  };
  canvas.onpointerup = (event) => {
    const ended = drag;
    drag = null;
    if (ended?.volumes !== viewer.volumes || !pane.question) return;
    if (ended.moved) ended.end?.();
    else if (event.button === 0) viewer.click(pane, pane.voxelAt(event)).catch((error) => showProblem(error.message));
  };
  canvas.onpointercancel = () => (drag = null);

  // A wheel's notch is one step. A touchpad sends many small moves, which add up to one.
  canvas.addEventListener("wheel", (event) => {
    if (!pane.question) return;
    event.preventDefault();
    wheeled += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * WHEEL_STEP_PX;
    if (Math.abs(wheeled) < WHEEL_STEP_PX) return;
    const by = -Math.sign(wheeled);
    wheeled = 0;
    if (event.ctrlKey || event.metaKey) viewer.zoom(ZOOM_STEP ** by);
    else viewer.stepSlice(pane, by);
  }, { passive: false });
}

function panning(pane, viewer, start) {
  const held = pane.placeAt(start);
  const { across, down } = PLANES[pane.axis];
  return {
    move(event) {
      const now = pane.placeAt(event);
      const center = pane.middle;
      for (const axis of [across, down]) center[axis] += held[axis] - now[axis];
      viewer.update({ center });
    },
  };
}

function windowing(pane, viewer, start) {
  const { level, width } = viewer.rangeOf(viewer.image);
  const perPx = viewer.white / WINDOW_DRAG_PX;
  return {
    move: ({ clientX, clientY }) =>
      viewer.setRange({ width: width + (clientX - start.clientX) * perPx, level: level + (clientY - start.clientY) * perPx }),
  };
}

/** A box is as deep as its longer side. Drawn again across the last one in another plane, it keeps that one's depth. */
function boxing(pane, viewer, start) {
  const { axis } = pane;
  const { shape, spacing_mm: spacing } = viewer.volumes;
  const from = pane.voxelAt(start);
  const last = viewer.box;
  const refines = last && last.axis !== axis && last[0][axis] <= from[axis] && from[axis] <= last[1][axis];
  return {
    move(event) {
      const to = pane.voxelAt(event);
      const low = from.map((index, each) => Math.min(index, to[each]));
      const high = from.map((index, each) => Math.max(index, to[each]));
      const reach = Math.round(Math.max(...low.map((index, each) => (high[each] - index) * spacing[each])) / 2 / spacing[axis]);
      low[axis] = refines ? last[0][axis] : clamp(from[axis] - reach, 0, shape[axis] - 1);
      high[axis] = refines ? last[1][axis] : clamp(from[axis] + reach, 0, shape[axis] - 1);
      viewer.update({ box: Object.assign([low, high], { axis }), showsOutline: true });
    },
    end: () => viewer.point(...viewer.box),
  };
}
