const form = document.forms[0];
const code = document.body.dataset.code;
const items = [...document.querySelectorAll("section")];
const questions = (item) => [...item.querySelectorAll("fieldset")];
const answer = (question) => question.querySelector(":checked")?.value ?? "";
const isDone = (item) => questions(item).every((question) => answer(question) || question.matches(".optional"));
const fields = [...form.querySelectorAll("section input")];
const storeKey = `reader study ${code}`;
const DOUBLE_CLICK_MS = 500;
let unkept = null; // The answers, where the browser refuses to store them.
let lastTick = { radio: null, time: 0 };

// { reader, reading, before: { field: value }, after: { field: value } }
function stored() {
  if (unkept) return unkept;
  let text = null;
  try {
    text = localStorage.getItem(storeKey);
  } catch {
    // keep() fails too, and warns.
  }
  const { reader = "", reading = "before", before = {}, after = {}, ...loose } = JSON.parse(text ?? "{}");
  const state = { reader, reading, before, after };
  Object.assign(state[reading], loose); // Sheets of release 0.2.0 stored one reading's answers beside the name.
  return state;
}

function keep(state) {
  try {
    if (!unkept) localStorage.setItem(storeKey, JSON.stringify(state));
    else unkept = state;
  } catch {
    unkept = state;
    document.getElementById("unkept").hidden = false;
  }
}

function show() {
  for (const item of items) item.classList.toggle("done", isDone(item));
  document.getElementById("next").textContent = `${items.filter(isDone).length} of ${items.length} answered`;
}

function restore() {
  const state = stored();
  const answers = state[form.elements.reading.value];
  form.elements.reader.value = state.reader;
  for (const field of fields) {
    if (field.type === "radio") field.checked = answers[field.name] === field.value;
    else field.value = answers[field.name] ?? "";
  }
  show();
}

// Only the field that changed is written, on top of what is stored now: another tab may have added to that.
function remember(name, value) {
  const state = stored();
  if (name === "reader" || name === "reading") state[name] = value;
  else state[form.elements.reading.value][name] = value;
  keep(state);
  if (name === "reading") restore();
  else show();
}

function tick(radio, time) {
  const wasTicked = stored()[form.elements.reading.value][radio.name] === radio.value;
  const isDoubleClick = lastTick.radio === radio && time - lastTick.time < DOUBLE_CLICK_MS;
  if (wasTicked && !isDoubleClick) radio.checked = false;
  if (!wasTicked) lastTick = { radio, time };
  remember(radio.name, radio.checked ? radio.value : "");
}

// The apostrophe keeps a spreadsheet from running a comment as a formula.
const cell = (text) => `"${text.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;

function save(event) {
  event.preventDefault();
  restore();
  const left = items.filter((item) => !isDone(item)).length;
  if (left && !confirm(`${left} of ${items.length} items are not fully answered. Save anyway?`)) return;
  const reader = form.elements.reader.value.trim();
  const reading = form.elements.reading.value;
  const rows = [["item", ...questions(items[0]).map((question) => question.dataset.question), "comment", "reader", "reading"]];
  for (const item of items) {
    rows.push([item.dataset.item, ...questions(item).map(answer), item.querySelector(".comment").value, reader, reading]);
  }
  const text = "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = `answers ${code} ${reader} ${reading}.csv`;
  link.click();
}

form.addEventListener("submit", save);
form.addEventListener("input", ({ target }) => {
  if (target.type !== "radio") remember(target.name, target.value);
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});
form.addEventListener("click", ({ target, timeStamp }) => {
  if (target.matches("img")) target.closest("section").classList.toggle("large");
  if (target.type === "radio") tick(target, timeStamp);
});
form.addEventListener("reset", (event) => {
  event.preventDefault();
  if (!confirm("Clear every answer in this browser, of both readings?")) return;
  keep({ reader: "", reading: "before", before: {}, after: {} });
  form.elements.reading.value = "before";
  restore();
});
window.addEventListener("storage", restore);
window.addEventListener("beforeunload", (event) => {
  if (unkept && items.some((item) => questions(item).some(answer))) event.preventDefault();
});
document.getElementById("next").addEventListener("click", () => items.find((item) => !isDone(item))?.scrollIntoView());

keep(stored());
form.elements.reading.value = stored().reading;
restore();
