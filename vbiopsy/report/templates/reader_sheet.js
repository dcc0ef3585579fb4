const form = document.forms[0];
const code = document.body.dataset.code;
const items = [...document.querySelectorAll("section")];
const questions = (item) => [...item.querySelectorAll("fieldset")];
const answer = (question) => question.querySelector(":checked")?.value ?? "";
const isDone = (item) => questions(item).every((question) => answer(question) || question.matches(".optional"));
const storeKey = `reader study ${code}`;
let state = {};

function show() {
  for (const item of items) item.classList.toggle("done", isDone(item));
  document.getElementById("next").textContent = `${items.filter(isDone).length} of ${items.length} answered`;
}

function remember() {
  state = Object.fromEntries(new FormData(form));
  show();
  localStorage.setItem(storeKey, JSON.stringify(state));
}

// The apostrophe keeps a spreadsheet from running a comment as a formula.
const cell = (text) => `"${text.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;

function save(event) {
  event.preventDefault();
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
form.addEventListener("input", remember);
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});
form.addEventListener("click", ({ target }) => {
  if (target.matches("img")) target.closest("section").classList.toggle("large");
  if (target.type === "radio" && state[target.name] === target.value) {
    target.checked = false;
    remember();
  }
});
form.addEventListener("reset", (event) => {
  if (confirm("Clear every answer in this browser?")) setTimeout(remember);
  else event.preventDefault();
});
document.getElementById("next").addEventListener("click", () => items.find((item) => !isDone(item))?.scrollIntoView());

show();
state = JSON.parse(localStorage.getItem(storeKey) ?? "{}");
for (const [name, value] of Object.entries(state)) form.elements[name].value = value;
show();
