// Building elements. Strings become text nodes, so nothing that a user wrote is ever read as markup.

/** `selector` is a tag with any classes, such as "p.hint". Children that are false, null or empty are left out. */
export function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const hint = (text) => text && make("p.hint", {}, text);

export const notice = (text) => text && make("p.notice", {}, text);

export const card = (title, ...children) => make("section.card", {}, make("h3", {}, title), ...children);

export function figure({ uri, label, synthetic }, ...caption) {
  const alt = synthetic ? `${label} (synthetic)` : label;
  const image = uri ? make("img", { src: uri, alt }) : make("div.blank", {}, "No picture");
  const frame = make("div.frame", {}, image, synthetic && make("span.stamp", { ariaHidden: "true" }, "Synthetic"));
  return make("figure", {}, frame, make("figcaption", {}, make("span.label", {}, label), ...caption));
}

export const pictures = (kind, list) => list.length > 0 && make(`div.pictures.${kind}`, {}, list.map((one) => figure(one)));

/** To about a hundredth of `span`, the width of the scale that the value is on. */
export function number(value, span = 1) {
  if (value === null) return "–";
  const text = value.toFixed(Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(span || 1)))));
  return text.replace(/^-(?=.*[1-9])/, "−").replace(/^-/, "");
}

/** Radiomics span thirty orders of magnitude, so they get significant digits. */
export function measurement(value) {
  const plain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  return (plain ? value.toLocaleString("en", { maximumSignificantDigits: 4 }) : value.toExponential(2)).replace("-", "−");
}

/** Whether every word of what was typed is somewhere in the text. */
export function matches(text, typed) {
  return typed.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}
