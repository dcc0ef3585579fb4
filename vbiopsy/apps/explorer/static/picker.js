// A list of patients that can be searched, filtered and stepped through. It keeps the address in step.

import { setAddress } from "./address.js";
import { make, matches } from "./dom.js";

const narrow = matchMedia("(max-width: 760px)");

/**
 * `view` is the view's element. `kinds` gives the word for each kind of patient. `show` is called with each newly
 * chosen name, which is "" where no patient matches.
 */
export function picker(view, kinds, show) {
  const find = make("input", { type: "search", placeholder: "Find a patient", ariaLabel: "Find a patient", autocomplete: "off" });
  const filter = make("select", { ariaLabel: "Show patients by status" });
  const list = make("select.list", { ariaLabel: "Patient" });
  const position = make("output.position");
  const button = (text, ariaLabel, by) => make("button", { type: "button", ariaLabel, onclick: () => step(by) }, text);
  view.prepend(make("aside", { ariaLabel: "Patients" }, find, filter, list,
    make("div.steps", {}, button("←", "Previous patient", -1), position, button("→", "Next patient", 1)),
    make("p.keys", {}, make("kbd", {}, "←"), " ", make("kbd", {}, "→"), " step, ", make("kbd", {}, "/"), " find")));
  let entries = [];
  let chosen = null;

  const listed = () => [...list.options].map((option) => option.value);

  function fill() {
    // The chosen patient stays listed when a decision changes their kind, so that stepping goes on from there.
    const passes = ({ name, kind }) => (!filter.value || kind === filter.value || name === chosen) && matches(name, find.value);
    const option = ({ name, kind, note }) => make(`option.${kind}`, { value: name }, name, note && ` · ${note}`);
    list.replaceChildren(...entries.filter(passes).map(option));
    list.value = chosen;
    position.value = `${list.selectedIndex + 1} of ${list.length}`;
  }

  function choose(name, { replace = false } = {}) {
    const changed = name !== chosen;
    chosen = name;
    list.value = name;
    if (name && list.selectedIndex < 0) {
      find.value = filter.value = "";
      fill();
    }
    position.value = `${list.selectedIndex + 1} of ${list.length}`;
    if (!view.hidden) setAddress({ view: view.id, patient: name }, { replace });
    if (changed) show(name);
  }

  function step(by) {
    if (list.length < 2 && find.value) { // a search that found its patient has done its work
      find.value = "";
      fill();
    }
    choose(listed()[Math.max(0, Math.min(list.length - 1, list.selectedIndex + by))] ?? "");
  }

  function narrowDown(replace) {
    const before = chosen;
    chosen = null;
    fill();
    const names = listed();
    chosen = before;
    choose([find.value, before].find((name) => names.includes(name)) ?? names[0] ?? "", { replace });
  }

  function onKey(event) {
    if (view.hidden || event.altKey || event.ctrlKey || event.metaKey) return;
    const { key, target } = event;
    const sideways = { ArrowLeft: -1, ArrowRight: 1 };
    const steps = target === find ? { ArrowUp: -1, ArrowDown: 1, ...sideways } : target.matches("input") ? {} : sideways;
    if (key in steps && !event.shiftKey) step(steps[key]);
    else if (key === "Enter" && target.type === "search") target.blur();
    else if (key === "/" && target.type !== "search") find.select();
    else return;
    event.preventDefault();
  }

  let typing = false; // one search is one step for Back, however many letters it has
  find.oninput = () => {
    narrowDown(typing);
    typing = true;
  };
  find.onblur = () => (typing = false);
  filter.onchange = () => narrowDown(false);
  list.onchange = () => choose(list.value);
  const resize = () => (list.size = narrow.matches ? 1 : 20);
  narrow.addEventListener("change", resize);
  resize();
  addEventListener("keydown", onKey);

  return {
    choose,
    listed,
    get chosen() {
      return chosen;
    },
    /** Each entry has a name, a kind, and a note that follows the name. */
    setEntries(all) {
      entries = all;
      const wanted = filter.value;
      const count = (kind) => entries.filter((entry) => entry.kind === kind).length;
      const offered = Object.entries(kinds).filter(([kind]) => count(kind) || kind === wanted);
      filter.replaceChildren(new Option(`All (${entries.length})`, ""),
        ...offered.map(([kind, word]) => new Option(`${word} (${count(kind)})`, kind)));
      filter.value = wanted;
      fill();
    },
    /** On arriving at an address, which may name no patient. */
    arrive(name) {
      choose(name || chosen || listed()[0] || "", { replace: true });
    },
  };
}
