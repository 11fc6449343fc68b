"use strict";
document.body.classList.add("scripted");

for (const block of document.querySelectorAll(".copy")) {
  const button = block.querySelector("button");
  const source = block.querySelector("pre");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: press Ctrl+C";
    }
  });
}

function animateTable(table) {
  const { fields, step, verdicts } = JSON.parse(document.getElementById("cells").textContent);
  const [search, count, more] = ["search", "count", "more"].map((id) => document.getElementById(id));
  const headings = [...table.tHead.rows[0].cells];
  const roles = headings.map((heading) => heading.className);
  const ranked = fields[0].codes.map((_, row) => fields.map((field) => field.texts[field.codes[row]]));
  const collator = new Intl.Collator(undefined, { numeric: true });
  let sorted = ranked;
  let limit = step;

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (cell, at) => !["rank", "number"].includes(roles[at]) && cell.toLowerCase().includes(wanted);
    const found = sorted.filter((row) => row.some(matches));
    const body = document.createElement("tbody");
    for (const row of found.slice(0, limit)) {
      const line = body.insertRow();
      row.forEach((text, at) => {
        const cell = line.insertCell();
        cell.textContent = text;
        cell.className = roles[at] === "verdict" ? `verdict is-${text.replace(" ", "_")}` : roles[at];
      });
    }
    table.tBodies[0].replaceWith(body);
    const noun = wanted ? "matching" : found.length === 1 ? "column" : "columns";
    const shown = found.length > limit ? `${limit.toLocaleString("en")} of ` : "";
    count.textContent = `${shown}${found.length.toLocaleString("en")} ${noun}`;
    more.hidden = found.length <= limit;
  }

  // A Lasso score sorts by size, whatever its sign; "<1%" and ">99%" sort just beside their bounds.
  function sortKey(text, at) {
    if (roles[at] === "verdict") return verdicts.indexOf(text);
    if (roles[at] !== "number" && roles[at] !== "rank") return text;
    const value = parseFloat(text.replace(/[,<>]/g, "")) + ({ "<": -0.5, ">": 0.5 }[text[0]] ?? 0);
    return headings[at].textContent === "Lasso" ? Math.abs(value) : value;
  }

  headings.forEach((heading, at) => heading.addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    const largestFirst = roles[at] === "number" && heading.textContent !== "q-value";
    const sign = (before ? before === "ascending" : largestFirst) ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = ranked.filter((row) => row[at]).map((row) => [sortKey(row[at], at), row]);
    keyed.sort(([a], [b]) => sign * (typeof a === "string" ? collator.compare(a, b) : a - b));
    sorted = [...keyed.map(([, row]) => row), ...ranked.filter((row) => !row[at])];
    draw();
  }));
  search.addEventListener("input", () => { limit = step; draw(); });
  more.addEventListener("click", () => { limit *= 2; draw(); });
  draw();
}

document.querySelectorAll("#table").forEach(animateTable);
