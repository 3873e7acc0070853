// Search, filters and keyboard steps. Pages are whole without this: it only hides, opens and marks what is there.
"use strict";

const MAX_MARKS = 2000;
const tools = document.querySelector(".tools");
const items = [...document.querySelectorAll("[data-item]")];
const texts = new Map();

function textOf(item) {
  if (!texts.has(item)) texts.set(item, item.textContent.toLowerCase());
  return texts.get(item);
}

// Marks each match, and opens the folds that hide one.
function mark(shown, query) {
  const found = new Highlight();
  const pattern = new RegExp(query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "gi");
  for (const item of query ? shown : []) {
    const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
    for (let node; found.size < MAX_MARKS && (node = walker.nextNode()); ) {
      for (const match of node.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        found.add(range);
        if (query.length > 2) node.parentElement.closest("details")?.setAttribute("open", "");
      }
    }
  }
  CSS.highlights.set("found", found);
}

function apply() {
  const query = tools.elements.q.value.trim();
  const chosen = [...tools.querySelectorAll("select")].filter((select) => select.value);
  const matching = items.filter(
    (item) =>
      chosen.every(({ name, value }) => item.dataset[name].split("\t").includes(value)) &&
      (!query || textOf(item).includes(query.toLowerCase())),
  );
  const shown = new Set(matching.slice(0, Number(tools.dataset.limit ?? Infinity)));
  for (const item of items) if (item.hidden === shown.has(item)) item.hidden = !item.hidden;
  tools.elements.count.value = `${matching.length.toLocaleString("en")} of ${items.length.toLocaleString("en")}`;
  document.querySelector("#no-match").hidden = matching.length > 0;
  document.querySelector("#more").hidden = shown.size === matching.length;
  mark(shown, query);
}

// The address holds the filters, so that Back and a copied link both keep them.
function changed() {
  const address = new URL(location);
  address.search = new URLSearchParams([...new FormData(tools)].filter(([, value]) => value));
  history.replaceState(null, "", address);
  apply();
}

// A link may ask for what no item has, such as a milestone that has not run. That matches nothing, not everything.
function restore(field, value) {
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
  field.value = value;
  if (value) field.hidden = false;
}

function revealTarget() {
  const target = items.find((item) => `#${item.id}` === location.hash);
  if (!target?.hidden) return;
  tools.reset();
  changed();
  target.scrollIntoView();
}

// Goes to the next or previous turn that is shown: from the marked one if it is in view, else from the top of the view.
function step(forward, wanted = () => true) {
  const target = document.querySelector("[data-item]:target");
  const box = target?.getBoundingClientRect();
  const inView = box && box.height && box.bottom > 0 && box.top < innerHeight;
  const edge = tools.getBoundingClientRect().bottom;
  const from = inView ? box.top : Math.max(edge, 0) - 1;
  const turns = items.filter((item) => item.id && !item.hidden && wanted(item));
  const top = (item) => item.getBoundingClientRect().top;
  const next = forward ? turns.find((item) => top(item) > from) : turns.findLast((item) => top(item) < from);
  if (next) location.replace(`#${next.id}`);
}

function toggleFolds() {
  const folds = [...document.querySelectorAll("[data-item] details")];
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
}

const isMoment = (item) => item.dataset.marks?.split("\t").includes("moment");
const keys = {
  "/": () => tools.elements.q.focus(),
  j: () => step(true),
  k: () => step(false),
  n: () => step(true, isMoment),
  p: () => step(false, isMoment),
  e: toggleFolds,
};

function pressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape" || event.key === "Enter") event.target.blur();
    if (event.key === "Enter") event.preventDefault();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
}

if (tools) {
  const given = new URLSearchParams(location.search);
  for (const field of tools.querySelectorAll("input, select")) restore(field, given.get(field.name) ?? "");
  tools.addEventListener("input", changed);
  tools.addEventListener("submit", (event) => event.preventDefault());
  document.querySelector("#more").addEventListener("click", () => {
    tools.dataset.limit *= 3;
    apply();
  });
  addEventListener("hashchange", revealTarget);
  addEventListener("keydown", pressed);
  apply();
  revealTarget();
}
