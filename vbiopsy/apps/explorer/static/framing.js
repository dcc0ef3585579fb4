// Choosing the square of the user's image that is taken as a tile.

import { hint, make } from "./dom.js";

const LEAST_SIDE_PX = 16;

/** `framing` is what the server is told; `changed` is called after each change of it. */
export function framer(changed) {
  const framing = {};
  const image = make("img", { alt: "The whole image", draggable: false });
  const square = make("div.square");
  const whole = make("div.whole", {}, image, square);
  const side = make("input", { type: "range", min: LEAST_SIDE_PX });
  const scale = make("input", { type: "number", min: 0, step: "any", placeholder: "Not known" });

  whole.onclick = ({ clientX, clientY }) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    framing.center = [(clientX - left) / width, (clientY - top) / height];
    changed();
  };
  side.onchange = () => {
    framing.side_px = side.valueAsNumber;
    changed();
  };
  scale.onchange = () => {
    framing.mpp = scale.valueAsNumber > 0 ? scale.valueAsNumber : null;
    side.disabled = framing.mpp !== null;
    changed();
  };

  function show({ uri, size_px: [width, height], box_px: [left, top, length] }) {
    const percent = (part, of) => `${(100 * part) / of}%`;
    image.src = uri;
    Object.assign(square.style, {
      left: percent(left, width), top: percent(top, height), width: percent(length, width), height: percent(length, height),
    });
    side.max = Math.min(width, height);
    side.value = length;
  }

  const element = make("section.card.framing", {}, make("h3", {}, "Crop and scale"), whole,
    hint("Click to move the square. With a scale, it is exactly one tile wide."),
    make("label", {}, "Width of the square", side), make("label", {}, "Scale, in µm per pixel", scale));
  return { element, framing, show };
}
