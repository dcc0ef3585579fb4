// Starting the page, switching its views, and taking the images that are dropped, pasted or chosen.

import { address, setAddress } from "./address.js";
import { ask, lane, showProblem } from "./api.js";
import { hint, notice } from "./dom.js";
import { similarParts, tileParts } from "./images.js";
import { borrowKey, key, lendKey, takeKey } from "./key.js";
import { startPatients } from "./patients.js";
import { startReview } from "./review.js";

const IMAGE_VIEWS = { tile: tileParts, similar: similarParts };
const tabs = [...document.querySelectorAll("nav button")];
const reading = lane();
const arrivals = {};
let overview;

function showView(name) {
  const notices = { patients: [...overview.pack_notices, ...overview.study_notices], tile: overview.pack_notices };
  document.getElementById("notices").replaceChildren(...(notices[name] ?? []).map(notice));
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === name ? "page" : null;
    document.getElementById(tab.dataset.view).hidden = !tab.ariaCurrent;
  }
  showProblem();
}

function arrive() {
  const { view, patient } = address();
  const offered = tabs.filter((tab) => !tab.hidden).map((tab) => tab.dataset.view);
  const waiting = overview.patients.some(([, status]) => status === "needs-review");
  const name = [view, waiting && "review", "patients", "review", "similar", "tile"].find((one) => offered.includes(one));
  showView(name);
  if (name in arrivals) arrivals[name](patient);
}

function goTo(view) {
  if (address().view !== view) setAddress({ view });
  arrive();
}

function takeImage(file, name) {
  const result = document.querySelector(`#${name} .result`);
  goTo(name);
  result.replaceChildren(hint("Reading the image…"));
  reading(async () => {
    let parts = [];
    try {
      // The server would refuse it too, but a browser that is still sending may not hear the reason.
      if (file.size > overview.limit_mb * 1e6) {
        throw new Error(`the image is over ${overview.limit_mb} MB; crop it, or save it as JPEG`);
      }
      const image = await file.arrayBuffer().catch(() => {
        throw new Error(`the browser cannot read ${file.name}; check that it is a file, and is still there`);
      });
      parts = [await IMAGE_VIEWS[name](image, file.name.replace(/\.[^.]*$/, ""))];
    } finally {
      result.replaceChildren(...parts);
    }
  });
}

function listenForImages(views) {
  const take = (event, files) => {
    if (!files.length) return;
    event.preventDefault();
    takeImage(files[0], views.find((name) => !document.getElementById(name).hidden) ?? views[0]);
  };
  addEventListener("paste", (event) => take(event, event.clipboardData.files));
  addEventListener("drop", (event) => take(event, event.dataTransfer.files));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  for (const input of document.querySelectorAll("input[type=file]")) {
    input.onchange = (event) => {
      take(event, input.files);
      input.value = "";
    };
  }
}

async function start() {
  takeKey();
  addEventListener("hashchange", () => (takeKey() ? location.reload() : overview && arrive()));
  if (!key()) await borrowKey();
  overview = await ask("overview");
  lendKey();
  const offered = {
    patients: overview.patients.length > 0, review: overview.reviews, tile: overview.about_tile, similar: overview.about_similar,
  };
  document.getElementById("folder").textContent = [overview.folder, overview.pack && `pack ${overview.pack}`].filter(Boolean).join(" · ");
  for (const tab of tabs) {
    tab.hidden = !offered[tab.dataset.view];
    tab.onclick = () => goTo(tab.dataset.view);
  }
  const imageViews = Object.keys(IMAGE_VIEWS).filter((name) => offered[name]);
  for (const name of imageViews) {
    document.querySelector(`#${name} .drop .hint`).textContent = `${offered[name]} ${overview.limits}`;
  }
  if (imageViews.length) listenForImages(imageViews);
  if (offered.patients) arrivals.patients = startPatients(overview);
  if (offered.review) arrivals.review = startReview();
  arrive();
}

start().catch((error) => showProblem(error.message));
