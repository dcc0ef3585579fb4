// Sliders beside the tile that they redraw. The server says which sliders there are and what their positions mean.

import { ask, lane, showProblem } from "./api.js";
import { figure, hint, make, measurement, number } from "./dom.js";

const REST_BEFORE_SCORING_MS = 150;
const LONGEST_FILE_STEM = 180;
const [drawing, scoring, listing] = [lane(), lane(), lane()];

/**
 * `subject` names a patient or holds a tile's features; `name` begins a saved file's name; `start` is its picture;
 * `scores` is its table, if any.
 */
export function workbench(subject, name, start, scores) {
  const tile = figure(start);
  const [image, caption] = tile.querySelectorAll("img, figcaption");
  const save = make("a.button", { href: start.uri, download: fileName(name, []) }, "Save");
  const reset = make("button", { type: "button", disabled: true }, "Reset");
  const find = make("input", { type: "search", placeholder: "Find a slider", ariaLabel: "Find a slider" });
  const groups = make("div.sliders", {}, hint("Finding the sliders…"));
  const stale = make("span.stale", { hidden: true });
  const moved = new Map();
  let turn = 0;
  image.after(stale);

  /** With a reason, nothing that belongs to an earlier position can be read as this one's, or saved. */
  function markStale(reason) {
    stale.textContent = reason;
    stale.hidden = !reason;
    save.ariaDisabled = String(Boolean(reason));
    if (!reason) return;
    save.removeAttribute("href");
    showScores(null, true);
  }

  function showScores(values, unknown = false) {
    if (scores) scores.compare(unknown ? {} : values);
    for (const row of groups.querySelectorAll(".slider")) row.showScore(values);
  }

  function redraw() {
    const question = { ...subject, moves: [...moved.values()].map((row) => row.move()) };
    const mine = ++turn;
    reset.disabled = moved.size === 0;
    tile.ariaBusy = "true";
    markStale("Redrawing…");
    drawing(() => draw(question, mine).catch((error) => {
      if (mine === turn) {
        tile.ariaBusy = "false";
        markStale("Not redrawn: this is an earlier tile");
      }
      throw error;
    }));
  }

  async function draw(question, mine) {
    const drawn = await ask("draw", question);
    image.src = drawn.uri;
    await image.decode();
    showProblem();
    caption.textContent = question.moves.length ? drawn.label : start.label;
    image.alt = `${caption.textContent} (synthetic)`;
    if (mine !== turn) return;
    tile.ariaBusy = "false";
    markStale("");
    save.href = drawn.uri;
    save.download = fileName(name, question.moves);
    if (scores) setTimeout(() => mine === turn && scoring(() => score(question, mine)), REST_BEFORE_SCORING_MS);
  }

  async function score(question, mine) {
    const values = question.moves.length ? await ask("scores", question) : null;
    if (mine === turn) showScores(values);
  }

  async function list() {
    const found = await ask("sliders", { ...subject, find: find.value });
    groups.replaceChildren(...found.map((group) => sliderGroup(group, find.value, moved, redraw)));
  }

  find.oninput = () => listing(list);
  reset.onclick = () => {
    for (const row of moved.values()) row.reset();
    redraw();
  };
  listing(list);
  return make("section.card.bench", {},
    make("div.stage", {}, make("h3", {}, "What if"), tile, make("div.actions", {}, reset, save)),
    hint("This shows what the models have learned, not what a tumor would become."), find, groups);
}

/** Such as `synthetic_007_grade+1.50.png`. */
function fileName(name, moves) {
  const positions = moves.map((move) => `${move.name}${move.value < 0 ? "" : "+"}${move.value.toPrecision(3)}`);
  const stem = ["synthetic", name, ...positions].join("_").replace(/[^\p{L}\p{N}_.+-]+/gu, "-");
  return `${stem.slice(0, LONGEST_FILE_STEM)}.png`;
}

/** Sliders that have been moved stay, whatever is searched for, so that nothing unseen acts on the tile. */
function sliderGroup(group, searched, moved, redraw) {
  const key = (name) => JSON.stringify([group.kind, name]);
  const rows = group.sliders.map((one) => moved.get(key(one.name)) ?? sliderRow(group.kind, one, key(one.name), moved, redraw));
  const kept = [...moved.values()].filter((row) => row.move().kind === group.kind && !rows.includes(row));
  const more = group.n_found - group.sliders.length;
  return make("fieldset", {},
    make("legend", {}, group.title), hint(group.about), kept, rows,
    hint(more > 0 ? `${more.toLocaleString("en")} more; type to find them.` : group.n_found || !searched ? "" : "None matches."));
}

function sliderRow(kind, { name, least, most, start, relative, failed }, key, moved, redraw) {
  // A range input would round the start to its own steps, so it counts steps from the start.
  const step = (most - least) / 120 || 1;
  const [min, max] = [least, most].map((end) => Math.round((end - start) / step));
  const input = make("input", { type: "range", min, max, ariaLabel: name });
  const shown = make("span.value");
  const score = make("span.moved");
  const row = make("div.slider", {}, make("span.name", {}, name, failed && "\u00a0†"), score, shown, input);
  const value = () => start + input.valueAsNumber * step;

  function update() {
    const text = relative ? `${value() > 0 ? "+" : ""}${number(value())}` : measurement(value());
    shown.textContent = input.ariaValueText = text;
    row.classList.toggle("changed", input.value !== "0");
    if (input.value === "0") moved.delete(key);
    else moved.set(key, row);
  }
  row.move = () => ({ kind, name, value: value() });
  row.reset = () => {
    input.value = 0;
    update();
  };
  row.showScore = (values) => {
    score.textContent = kind === "score" && values && moved.has(key) ? `reads ${number(values[name])}` : "";
  };
  input.oninput = () => {
    update();
    redraw();
  };
  input.ondblclick = () => {
    row.reset();
    redraw();
  };
  row.reset();
  return row;
}
