"use strict";
document.body.classList.add("scripted");

document.getElementById("theme").addEventListener("click", () => {
  const isDark = getComputedStyle(document.body).colorScheme === "dark";
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
});

// Only the button whose text is on the clipboard says so.
const copyLabels = new Map([...document.querySelectorAll("[data-copy]")].map((button) => [button, button.textContent]));
for (const button of copyLabels.keys()) {
  button.addEventListener("click", async () => {
    copyLabels.forEach((label, other) => { other.textContent = label; });
    try {
      await navigator.clipboard.writeText(button.dataset.copy);
      button.textContent = "Copied";
    } catch {
      // A page that is served without HTTPS has no clipboard.
      prompt("Press Ctrl+C to copy", button.dataset.copy);
    }
  });
}

function animateTable(table) {
  const { fields, step, verdicts, leftOut } = JSON.parse(document.getElementById("cells").textContent);
  const [search, count, more] = ["search", "count", "more"].map((id) => document.getElementById(id));
  const filters = [...document.querySelectorAll("[data-filter]")];
  const headings = [...table.tHead.rows[0].cells];
  const roles = headings.map((heading) => heading.className);
  const [nameField, verdictField] = [roles.indexOf("name"), roles.indexOf("verdict")];
  const collator = new Intl.Collator(undefined, { numeric: true });

  const scored = fields[0].codes.map((_, rank) => {
    const cells = fields.map((field) => field.texts[field.codes[rank]]);
    const words = cells.filter((_, field) => !["rank", "number"].includes(roles[field]));
    return { cells, name: cells[nameField], verdict: cells[verdictField], text: words.join("\n").toLowerCase() };
  });
  const unscored = leftOut.map(([name, reason]) => ({ name, reason, verdict: "left out", text: `${name}\n${reason}`.toLowerCase() }));

  // The verdicts that each filter shows. Typed into the search, these words mean the same.
  const verdictsOf = new Map([...verdicts, "left out"].map((verdict) => [verdict, [verdict]]));
  for (const word of ["keep", "kept"]) verdictsOf.set(word, ["keep", "suspect"]);
  for (const word of ["drop", "dropped"]) verdictsOf.set(word, ["redundant", "weak", "no evidence"]);

  let state = { filter: "", search: "", sortBy: 0, sign: 1 };
  let limit = step;

  // A Lasso score sorts by size, whatever its sign; "<1%" and ">99%" sort just beside their bounds.
  function sortKey(text, field) {
    if (roles[field] === "verdict") return verdicts.indexOf(text);
    if (roles[field] !== "number" && roles[field] !== "rank") return text;
    const value = parseFloat(text.replace(/[,<>]/g, "")) + ({ "<": -0.5, ">": 0.5 }[text[0]] ?? 0);
    return headings[field].textContent === "Lasso" ? Math.abs(value) : value;
  }

  function sorted(rows) {
    const { sortBy, sign } = state;
    const keyed = rows.filter((row) => row.cells?.[sortBy]).map((row) => [sortKey(row.cells[sortBy], sortBy), row]);
    keyed.sort(([a], [b]) => sign * (typeof a === "string" ? collator.compare(a, b) : a - b));
    return [...keyed.map(([, row]) => row), ...rows.filter((row) => !row.cells?.[sortBy])];
  }

  // The exact name comes first, then names that hold the text, then the rest.
  function searched(rows, wanted) {
    const [exact, named, others] = [[], [], []];
    const wantedVerdicts = verdictField >= 0 && verdictsOf.get(wanted);
    for (const row of sorted(rows)) {
      const name = row.name.toLowerCase();
      if (name === wanted) exact.push(row);
      else if (name.includes(wanted)) named.push(row);
      else if (wantedVerdicts ? wantedVerdicts.includes(row.verdict) : row.text.includes(wanted)) others.push(row);
    }
    return [...exact, ...named, ...others];
  }

  function addCell(line, field, text) {
    const cell = line.insertCell();
    cell.textContent = text;
    cell.className = roles[field] === "verdict" ? `verdict is-${text.replace(" ", "_")}` : roles[field];
    cell.dataset.title = headings[field].textContent;
    return cell;
  }

  function addRow(body, row) {
    const line = body.insertRow();
    if (row.cells) {
      row.cells.forEach((text, field) => addCell(line, field, text));
      return;
    }
    addCell(line, 0, "");
    addCell(line, nameField, row.name);
    const note = line.insertCell();
    Object.assign(note, { textContent: `Left out: ${row.reason}.`, className: "reason", colSpan: fields.length - 2 });
  }

  function draw() {
    const wanted = state.search.trim().toLowerCase();
    let rows = wanted || state.filter ? [...scored, ...unscored] : scored;
    if (state.filter) rows = rows.filter((row) => verdictsOf.get(state.filter).includes(row.verdict));
    const found = wanted ? searched(rows, wanted) : sorted(rows);
    const body = document.createElement("tbody");
    found.slice(0, limit).forEach((row) => addRow(body, row));
    table.tBodies[0].replaceWith(body);

    const noun = wanted ? "matching" : found.length === 1 ? "column" : "columns";
    const shown = found.length > limit ? `${limit.toLocaleString("en")} of ` : "";
    count.textContent = `${shown}${found.length.toLocaleString("en")} ${noun}`;
    more.hidden = found.length <= limit;
    filters.forEach((button) => button.setAttribute("aria-pressed", button.dataset.filter === state.filter));
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[state.sortBy].setAttribute("aria-sort", state.sign > 0 ? "ascending" : "descending");
  }

  function show(newState) {
    state = newState;
    limit = step;
    if (search.value !== state.search) search.value = state.search;
    draw();
    table.parentElement.scrollTop = 0;
  }

  // Back undoes a filter or a search. Sorting, and each further letter, only amend the last step.
  function change(changes, isNewStep) {
    show({ ...state, ...changes });
    if (isNewStep) history.pushState(state, "");
    else history.replaceState(state, "");
  }

  headings.forEach((heading, field) => heading.addEventListener("click", () => {
    const largestFirst = roles[field] === "number" && heading.textContent !== "q-value";
    const firstSign = largestFirst ? -1 : 1;
    change({ sortBy: field, sign: field === state.sortBy ? -state.sign : firstSign }, false);
  }));
  filters.forEach((button) => button.addEventListener("click", () => change({ filter: button.dataset.filter }, true)));
  search.addEventListener("input", () => change({ search: search.value }, !state.search || !search.value));
  more.addEventListener("click", () => { limit *= 2; draw(); });
  addEventListener("popstate", (event) => {
    // A link to a section makes a step that has no state of its own.
    if (event.state) show(event.state);
    else history.replaceState(state, "");
  });
  // After a reload the page may hold another result, to which the stored state does not apply.
  const stored = history.state;
  const isUsable = stored?.sortBy < headings.length && (!stored.filter || filters.some((button) => button.dataset.filter === stored.filter));
  change(isUsable ? stored : {}, false);
}

document.querySelectorAll("#table").forEach(animateTable);
