// Sorting and filtering the document's tables, leading from their rows to spans, and adding charts.
/* global element, makePressable, stepsChart, ranksChart, waitsChart, rooflineChart */
/* exported enliven */

// A table with more rows than this gets a field to filter it by.
const FEW_ROWS = 10;

/**
 * For each table whose rows stand for spans: the sort of query, and the columns that make it up.
 * @type {Map<string, string[]>}
 */
const LIGHTS_OF_TABLES = new Map([
  ["causes", ["cause", "description"]],
  ["slow_steps", ["step", "step"]],
  ["each_step", ["step", "step"]],
  ["kernels", ["name", "name"]],
  ["operators", ["name", "name"]],
  ["regions", ["name", "name"]],
  ["modules", ["name", "name"]],
  ["efficiency", ["kernels", "name", "shapes"]],
]);

/**
 * @param {HTMLTableSectionElement} body
 * @param {HTMLTableCellElement} heading
 */
function sortBy(body, heading) {
  const column = heading.cellIndex;
  const before = heading.getAttribute("aria-sort");
  const sign = (before ? before === "descending" : heading.classList.contains("text")) ? 1 : -1;
  const collator = new Intl.Collator("en", { numeric: true });
  /** @type {(a: HTMLElement, b: HTMLElement) => number} */
  const compare = (a, b) =>
    a.dataset.value ? Number(a.dataset.value) - Number(b.dataset.value) : collator.compare(a.textContent || "", b.textContent || "");
  body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
  for (const other of heading.parentElement ? heading.parentElement.children : []) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

/** @param {HTMLTableSectionElement} body */
function filterFor(body) {
  const field = element("input", "filter");
  field.type = "search";
  field.placeholder = "Filter";
  field.setAttribute("aria-label", "Filter");
  field.addEventListener("input", () => {
    const wanted = field.value.toLowerCase();
    for (const row of body.rows) row.hidden = !(row.textContent || "").toLowerCase().includes(wanted);
  });
  return field;
}

/**
 * @param {HTMLTableElement} table
 * @param {{show: ((light: string) => void) | null, showRank: ((rank: number) => void) | null}} actions
 */
function enlivenTable(table, { show, showRank }) {
  const [body] = table.tBodies;
  const headings = [...table.rows[0].cells];
  for (const heading of headings) makePressable(heading, () => sortBy(body, heading));
  if (body.rows.length > FEW_ROWS && table.parentElement) table.parentElement.before(filterFor(body));

  const [sort, ...keys] = LIGHTS_OF_TABLES.get(table.dataset.key || "") || [];
  for (const row of body.rows) {
    const textOf = (/** @type {string} */ key) => {
      const cell = row.cells[headings.findIndex((heading) => heading.dataset.key === key)];
      return cell ? cell.textContent : "";
    };
    // A drag that selects a name for copying ends in a click too.
    const unlessSelecting = (/** @type {() => void} */ action) => () => String(getSelection()) || action();
    if (sort && show) makePressable(row, unlessSelecting(() => show(`${sort}:${keys.map(textOf).join("\n")}`)));
    else if (table.dataset.key === "ranks" && showRank) makePressable(row, unlessSelecting(() => showRank(Number(textOf("rank")))));
  }
}

/**
 * Makes a section of the document work.
 * @param {Element} section
 * @param {{runs: RunFigures[], figuresOf: (file: number) => Figures | undefined}} data
 * @param {Actions | null} actions
 */
function enliven(section, { runs, figuresOf }, actions) {
  const charts = section.querySelector(".charts");
  const { file, run } = charts instanceof HTMLElement ? charts.dataset : { file: undefined, run: undefined };
  const figures = file ? figuresOf(Number(file)) : undefined;
  const ranks = run ? runs[Number(run)] : undefined;
  const show = actions && figures ? (/** @type {string} */ light) => actions.show(light, Number(file)) : null;
  const showRank = actions && actions.showRank && ranks ? actions.showRank.bind(actions, Number(run)) : null;
  for (const table of section.querySelectorAll("table")) enlivenTable(table, { show, showRank });
  if (charts && figures) charts.append(...stepsChart(figures, show), ...rooflineChart(figures, show));
  if (charts && ranks) charts.append(...waitsChart(ranks, showRank), ...ranksChart(ranks, showRank));
}
