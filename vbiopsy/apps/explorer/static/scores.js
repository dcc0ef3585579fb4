// Scores as a table with a bar for each interval, and a second mark for the tile that the sliders drew.

import { hint, make, matches, number } from "./dom.js";

const MOST_SHOWN = 16;

/** The table's element, and `compare`, which takes the redrawn tile's scores by name, or null for `atRest`. */
export function scoreTable(scores, atRest = null) {
  const has = { interval: scores.some((score) => score.low !== null), own: scores.some((score) => score.own !== null) };
  const head = make("tr", {},
    make("th", {}, "Score"), make("th.n", {}, "Value"), has.interval && make("th.n.interval", {}, "Interval"),
    make("td.plot"), has.own && make("th.n.own", {}, "Own"), make("th.n.moved", {}, "Redrawn"));
  const body = make("tbody");
  const rest = hint(" ");
  const find = make("input", { type: "search", placeholder: "Find a score", ariaLabel: "Find a score" });
  const table = make("table.scores", {}, make("thead", {}, head), body);
  const about = hint("Click a score's name for its direction and its evidence.");
  body.onclick = ({ target }) => {
    if (target.matches("th[title]")) about.textContent = `${target.textContent}: ${target.title}.`;
  };
  let redrawn = atRest;

  function fill() {
    const found = scores.filter((score) => matches(score.name, find.value));
    body.replaceChildren(...found.slice(0, MOST_SHOWN).map((score) => row(score, has, redrawn?.[score.name])));
    table.classList.toggle("compared", redrawn !== null);
    rest.textContent = found.length > MOST_SHOWN ? `${found.length - MOST_SHOWN} more; type to find them.` : "";
  }
  find.oninput = fill;
  fill();
  return {
    element: make("div.score-table", {}, scores.length > MOST_SHOWN && find, table, rest, scores.some((score) => score.meaning) && about),
    compare(values) {
      redrawn = values ?? atRest;
      fill();
    },
  };
}

function row(score, has, redrawn) {
  const [least, most] = score.scale;
  const shown = (value) => number(value, most - least);
  const mark = (kind, from, to = from) => {
    const element = make(`span.${kind}`);
    const percent = (value) => `${Math.min(100, Math.max(0, (100 * (value - least)) / (most - least)))}%`;
    element.style.setProperty("--from", percent(from));
    element.style.setProperty("--to", percent(to));
    return element;
  };
  const bar = least !== null && make("div.bar", { title: `${shown(least)} to ${shown(most)}` },
    score.low !== null && mark("range", score.low, score.high),
    score.own !== null && mark("tick", score.own),
    mark("dot", score.value),
    redrawn !== undefined && mark("dot.moved", redrawn));
  return make(score.failed ? "tr.unvalidated" : "tr", {},
    make("th", { scope: "row", title: score.meaning }, score.name, score.failed && "\u00a0†"),
    make("td.n", {}, shown(score.value)),
    has.interval && make("td.n.interval", {}, `${shown(score.low)} to ${shown(score.high)}`),
    make("td.plot", {}, bar),
    has.own && make("td.n.own", {}, shown(score.own)),
    make("td.n.moved", {}, redrawn !== undefined && shown(redrawn)));
}
