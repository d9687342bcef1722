"use strict";
const [metric, weight, view] = ["metric", "weight", "view"].map((id) => document.getElementById(id));
const names = new Intl.Collator("en", { numeric: true });
let order = null; // the board's own, until a heading is pressed

function showBoard() {
  const template = document.getElementById(`view-${metric.value}-${weight.value}`);
  view.replaceChildren(template.content.cloneNode(true));
  document.body.dataset.weighing = weight.value;
  if (order) sortBoard();
}

// Procedures and candidates are sorted apart, and an empty cell goes last either way.
function sortBoard() {
  const text = (row) => {
    const cell = row.querySelector(`.${order.key}`);
    return (cell.dataset.by ?? cell.textContent).trim();
  };
  const compare = ["name", "range"].includes(order.key) ? names.compare : (a, b) => a - b;
  for (const body of view.querySelectorAll("tbody")) {
    const rows = [...body.querySelectorAll("tr:not(.group)")].map((row) => [text(row), row]);
    rows.sort(([a], [b]) => (a && b ? order.sign * compare(a, b) : !a - !b));
    body.append(...rows.map(([, row]) => row));
  }
  const heading = view.querySelector(`th.${order.key}`);
  heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
}

function openRow(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.tagName === "DETAILS") target.open = true;
}

view.addEventListener("click", ({ target }) => {
  if (target.hash) openRow(target.hash);
  const key = target.closest("th")?.dataset.key;
  if (!key) return;
  order = { key, sign: order?.key === key ? -order.sign : 1 };
  showBoard();
  view.querySelector(`th.${key} button`).focus({ preventScroll: true });
});
metric.addEventListener("change", showBoard);
weight.addEventListener("change", showBoard);
addEventListener("hashchange", () => openRow(location.hash));
openRow(location.hash);
