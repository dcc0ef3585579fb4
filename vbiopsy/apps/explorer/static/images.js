// What is shown for an image that the user gave: its redrawing, or the cases that look like it.

import { ask, askOfImage, lane, showProblem } from "./api.js";
import { card, figure, hint, make, number, pictures } from "./dom.js";
import { framer } from "./framing.js";
import { scoreTable } from "./scores.js";
import { workbench } from "./workbench.js";

const searching = lane();

export async function tileParts(image, name) {
  const view = make("div.columns");
  const findings = make("div.findings");
  const frame = framer(() => {
    showProblem();
    view.ariaBusy = "true";
    searching(() => read().finally(() => (view.ariaBusy = "false")));
  });
  view.append(findings, make("div.findings", {}, frame.element));

  async function read() {
    const tile = await askOfImage("tile", image, { framing: frame.framing }).finally(() => {
      findings.replaceChildren();
      view.querySelector(".bench")?.remove();
    });
    const scores = tile.scores.length > 0 && scoreTable(tile.scores, tile.redrawn_scores);
    frame.show(tile.frame);
    findings.append(card("Histology", pictures("large", [tile.given, tile.redrawn]),
      hint("The redrawing keeps what the features describe, and not where each cell was.")));
    if (scores) {
      findings.append(card("Scores", scores.element, hint("Value is your tile's score; Redrawn is that of the tile at the sliders.")));
    }
    findings.after(workbench({ features: tile.features }, name, tile.redrawn, scores));
  }

  await read();
  return view;
}

export async function similarParts(image) {
  const view = make("div.columns.search");
  const [about, cases, heading] = [make("div.findings"), make("div.pictures.hits"), make("h3", { tabIndex: -1 })];
  const back = make("button", { type: "button" }, "Back to your image");
  const frame = framer(() => again(null, false));
  const where = {};
  let row = null;

  async function search() {
    const asked = row === null ? askOfImage("similar", image, { where, framing: frame.framing }) : ask("neighbors", { row, where });
    const found = await asked.finally(() => {
      about.replaceChildren();
      cases.replaceChildren();
    });
    if (found.frame) frame.show(found.frame);
    back.hidden = row === null;
    heading.textContent = found.cases.length ? "Similar cases, the best tile of each slide" : "No case passes the filters";
    about.replaceChildren(...[
      make("section.card.query", {}, found.query.uri ? figure(found.query) : hint(found.query.label), back, hint(found.magnification)),
      sentences("Predicted markers", found.markers),
      sentences("Among these cases", found.votes),
    ].filter(Boolean));
    cases.replaceChildren(...found.cases.map((one) => caseButton(one, () => again(one.row, true))));
    return found;
  }

  function again(from, refocus) {
    row = from;
    showProblem();
    view.ariaBusy = "true";
    searching(() => search().then(() => refocus && heading.focus()).finally(() => (view.ariaBusy = "false")));
  }

  back.onclick = () => again(null, true);
  const filters = Object.entries((await search()).choices).map(([column, values]) => {
    const menu = make("select", {}, new Option("Any", ""), values.map((value) => new Option(value, value)));
    menu.onchange = () => {
      if (menu.value) where[column] = menu.value;
      else delete where[column];
      again(row, false);
    };
    return make("label", {}, column, menu);
  });
  view.append(make("div.findings", {}, about, frame.element),
    make("section.card", {}, heading, filters.length > 0 && make("div.filters", {}, filters), cases,
      hint("The number is the cosine similarity. Choose a case to search from it.")));
  return view;
}

const sentences = (title, texts) => texts.length > 0 && card(title, make("ul", {}, texts.map((text) => make("li", {}, text))));

function caseButton({ picture, similarity, facts }, onclick) {
  const caption = [make("span.similarity", {}, number(similarity)), facts.map((fact) => make("span", {}, fact))];
  return make("button.case", { type: "button", title: picture.label, onclick }, figure(picture, ...caption));
}
