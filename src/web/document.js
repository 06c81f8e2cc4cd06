// A report's sentences, charts, tables and findings as a document with an index.
import { ranksChart, stepsChart } from "./charts.js";
import { breakable, button, element } from "./dom.js";
import { formatCount, typeset } from "./format.js";
import { memoryChart } from "./memory_chart.js";
import { lightOfRow } from "./queries.js";
import { rooflineChart } from "./roofline.js";
import { DataTable } from "./tables.js";
import { waitsChart } from "./waits.js";

// A run that fails must not hide behind a button.
const MOST_RUNS_SHOWN = 1000;

/** @type {Record<string, string | undefined>} */
const WORDS_FOR_CHANGES = {
  input: "No wait for input",
  host: "The CPU never holds up the device",
  syncs: "The CPU never waits for the device",
  communication: "Communication takes no time",
  kernels: "Kernels twice as fast",
  balance: "No rank waits for another",
};

/**
 * Each heading starts a section, which is about the file or the run that has its charts there.
 * @param {Block[]} blocks
 */
export function sectionsOf(blocks) {
  /** @type {Section[]} */
  const sections = [];
  for (const block of blocks) {
    if (block.type === "heading" || sections.length === 0) sections.push({ title: "", blocks: [] });
    const section = sections[sections.length - 1];
    if (block.type === "heading") section.title = block.text;
    else section.blocks.push(block);
    if (block.type === "file" || block.type === "run") section[block.type] = block.id;
  }
  return sections;
}

/**
 * A section without what the page says beside it: its step, its verdict and its advice.
 * @param {Section} section
 * @param {Block[]} lead
 * @returns {Section}
 */
export function withoutLead(section, lead) {
  const isTold = (/** @type {Block} */ block) =>
    block.type === "advice" ||
    (block.type === "strong" && lead.some((each) => "text" in each && each.text === block.text));
  return {
    ...section,
    blocks: section.blocks.filter((block) => !isTold(block)),
  };
}

/**
 * The name of a cause's prediction is only a key, such as "launches".
 * @param {Row} row
 */
function wordsOfChange({ kind, name }) {
  return kind === "question" ? name : `Less time for ${name}`;
}

/**
 * @param {TableBlock} table
 * @returns {Row[]}
 */
export function rowsOfBlock({ key, columns, rows }) {
  const all = rows.map((row) =>
    Object.fromEntries(columns.map((column, i) => [column.key, row[i]])),
  );
  if (key !== "what_if") return all;
  return all
    .filter(({ saving, kind }) => saving !== 0 || kind === "question")
    .map((row) => ({
      ...row,
      name: WORDS_FOR_CHANGES[String(row.kind)] || wordsOfChange(row),
      kind: "",
    }));
}

/** @param {AdviceBlock} advice */
export function wordsOfAdvice({ text, gain, cure }) {
  return [
    element("b", "gain", typeset(gain)),
    element("span", "loss", ...breakable(typeset(text))),
    ...(cure ? [element("span", "advice", ...breakable(typeset(cure)))] : []),
  ];
}

/**
 * @param {Finding} finding
 * @param {boolean} isOpen
 */
function describeFinding({ label, rule, blame, places, examples, fix, advice }, isOpen) {
  const title = element(
    "summary",
    "",
    `${label}: ${rule} `,
    element("small", "", `in ${places}; it comes from the ${blame}`),
  );
  const made = element("details", `finding ${label}`, title);
  for (const [path, message] of examples)
    made.append(
      element(
        "p",
        "",
        element("span", "soft", ...breakable(path), ": "),
        ...breakable(typeset(message)),
      ),
    );
  if (fix || advice)
    made.append(
      element(
        "p",
        "",
        element("b", "", fix ? "tracefix repair: " : "What to do: "),
        fix || advice || "",
      ),
    );
  made.open = isOpen || label === "error";
  return made;
}

/**
 * @param {PageData} data
 * @param {{areOpen: boolean}} how
 */
export function describeFindings({ failures, findings }, { areOpen }) {
  return [
    ...failures.map((failure) =>
      element(
        "div",
        "finding error",
        element("b", "", "failed"),
        element("p", "", ...breakable(failure)),
      ),
    ),
    ...findings.map((finding) => describeFinding(finding, areOpen)),
  ];
}

export class ReportDocument {
  /**
   * @param {PageData} data
   * @param {(file: number) => Figures | undefined} figuresOf
   * @param {Actions | null} actions
   */
  constructor(data, figuresOf, actions) {
    this.data = data;
    this.figuresOf = figuresOf;
    this.actions = actions;
    this.index = element("nav", "index");
    this.index.setAttribute("aria-label", "Index");
    this.body = element("div", "document");
    this.element = element("div", "indexed", this.index, this.body);
  }

  /**
   * @param {string} title
   * @param {HTMLElement} part
   */
  add(title, part, className = "link") {
    this.body.append(part);
    this.index.append(button(className, () => part.scrollIntoView(), title));
  }

  /**
   * @param {{key: string, title: string, isCut?: number, columns: Column[], steps?: number}} table
   * @param {Row[]} rows
   * @param {(row: Row) => (() => void) | null} [action]
   */
  addTable({ key, title, isCut, columns, steps }, rows, action) {
    const table = new DataTable(
      { columns, rows, steps },
      { action, most: key === "runs" ? MOST_RUNS_SHOWN : undefined },
    );
    const part = element(
      "section",
      "",
      element("header", "", element("h3", "", title), table.filter),
      table.element,
    );
    part.dataset.table = key;
    if (isCut)
      part.append(
        element(
          "p",
          "soft",
          `This page has the first ${formatCount(rows.length, "row")} of ${title}. tracefix summary --format json --top N gives more.`,
        ),
      );
    this.add(title, part);
  }

  /** @param {Section} section */
  addSection({ title, blocks, file, run }) {
    const { actions } = this;
    const figures = file === undefined ? undefined : this.figuresOf(file);
    const ranks = run === undefined ? undefined : this.data.runs[run];
    const show =
      actions && figures ? (/** @type {string} */ light) => actions.show(light, file) : null;
    const showRank =
      actions && actions.showRank && ranks ? actions.showRank.bind(actions, Number(run)) : null;
    // Every section has the same tables, so the index says whose they are.
    if (title)
      this.add(
        title.replace(/: .*/, "").replace(/^.*\//, ""),
        Object.assign(element("h2", "", ...breakable(title.replace(/^[^:]*\/(?=[^/:])/, ""))), {
          title,
        }),
        "link name heading",
      );
    for (const block of blocks) {
      if (block.type === "table") {
        this.addTable(block, rowsOfBlock(block), (row) => {
          const light = lightOfRow(block.key, row);
          if (light && show) return () => show(light);
          if (block.key === "explanation" && actions && this.data.diff && row.kind)
            return () => actions.showChange(row);
          return block.key === "ranks" && showRank ? () => showRank(row.rank) : null;
        });
      } else if (block.type === "advice") {
        this.body.append(element("p", "worth", ...wordsOfAdvice(block)));
      } else if ("text" in block) {
        this.body.append(element("p", block.type, ...breakable(typeset(block.text))));
      } else {
        const charts = [
          ...(block.type === "file" && figures
            ? [
                ...stepsChart(figures, show),
                ...rooflineChart(figures, show),
                ...(actions ? [] : memoryChart(figures)),
              ]
            : []),
          ...(block.type === "run" && ranks
            ? [...waitsChart(ranks, showRank), ...ranksChart(ranks, showRank)]
            : []),
        ];
        for (const chart of charts) this.add(chart.dataset.title || "Memory over time", chart);
      }
    }
  }

  addRunsAndFindings() {
    const [headings, ...rows] = this.data.listOfRuns;
    const columns = headings.map((heading, i) => ({ key: String(i), heading, unit: "text" }));
    if (rows.length > 0) this.addTable({ key: "runs", title: "Runs", columns }, rows);
    const findings = describeFindings(this.data, { areOpen: true });
    if (findings.length > 0)
      this.add(
        "Findings",
        element(
          "section",
          "",
          Object.assign(element("h2", "", "Findings"), { id: "findings" }),
          ...findings,
        ),
      );
  }
}
