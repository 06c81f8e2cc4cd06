// Memory over time, stacked by part or by line, and what is live at the moment that is chosen.
import { clamp } from "./arithmetic.js";
import { CHART } from "./charts.js";
import { button, element, svgElement } from "./dom.js";
import { formatCount, formatSize, formatTime, ticksOf } from "./format.js";

const MEMORY_PARTS = [
  "parameters",
  "gradients",
  "optimizer",
  "activations",
  "temporaries",
  "unknown",
];
// What lasts longest lies lowest, so that it stays level.
const MEMORY_PART_ORDER = [5, 0, 2, 1, 3, 4];
const MEMORY_HUES = [214, 322, 276, 158, 47, 22, 188, 84];

/**
 * @param {number} series
 * @param {number} count The last series is what is unknown, or the rest, and is grey.
 */
function memoryColor(series, count) {
  return series === count - 1 ? "hsl(215, 10%, 68%)" : `hsl(${MEMORY_HUES[series]}, 62%, 66%)`;
}

/** @param {string} color */
function memorySwatch(color) {
  const made = element("span", "swatch");
  made.style.background = color;
  return made;
}

/** @param {number[]} numbers */
function sumOfBytes(numbers) {
  return numbers.reduce((sum, bytes) => sum + bytes, 0);
}

/**
 * What is live in a column, the largest first. Stacks that end in one line and hold the same part
 * would read alike, so they are one entry.
 * @param {MemoryPicture} picture
 * @param {number} column
 */
export function linesOfMemory({ columns, holders, texts }, column) {
  /** @typedef {{size: number, text: string}} Stack */
  /** @type {Map<string, {site: string, part: number, bytes: number, blocks: number, stacks: Stack[]}>} */
  const lines = new Map();
  const { live } = columns[column];
  for (let i = 0; i < live.length; i += 3) {
    const { site, part, frames } = holders[live[i]];
    const key = `${part} ${texts[site]}`;
    const line = lines.get(key) || { site: texts[site], part, bytes: 0, blocks: 0, stacks: [] };
    const text = frames.map((frame) => texts[frame]).join("\n") || "No stack was recorded.";
    line.bytes += live[i + 1];
    line.blocks += frames.length > 0 ? live[i + 2] : 0;
    line.stacks.push({ size: live[i + 1], text });
    lines.set(key, line);
  }
  return [...lines.values()].sort((a, b) => b.bytes - a.bytes);
}

class MemoryChart {
  /** @param {MemoryPicture} picture */
  constructor(picture) {
    this.picture = picture;
    this.totals = picture.columns.map(({ parts }) => sumOfBytes(parts));
    this.peak = this.totals.indexOf(Math.max(...this.totals));
    this.chosen = this.peak;
    this.pitch = (CHART.width - CHART.left) / this.totals.length;
    this.svg = svgElement("svg", {
      viewBox: `0 0 ${CHART.width} ${CHART.height}`,
      tabindex: 0,
      role: "slider",
      "aria-label": "The moment whose blocks are listed",
    });
    this.cursor = svgElement("line", { y1: CHART.top, y2: CHART.bottom, class: "cursor" });
    this.legend = element("p", "legend");
    this.live = element("div", "live");
    this.switches = {
      parts: button("", () => this.draw("parts"), "By part"),
      sites: button("", () => this.draw("sites"), "By line"),
    };
    const title = element(
      "h3",
      "",
      `The memory of ${picture.name} over time `,
      this.switches.parts,
      " ",
      this.switches.sites,
    );
    this.element = element("figure", "memory", title, this.svg, this.legend, this.live);

    this.svg.addEventListener("click", ({ clientX }) => {
      const { left, width } = this.svg.getBoundingClientRect();
      this.choose(Math.floor((((clientX - left) / width) * CHART.width - CHART.left) / this.pitch));
    });
    this.svg.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
      event.preventDefault();
      this.choose(this.chosen + (event.key === "ArrowLeft" ? -1 : 1));
    });
    const isExplained =
      picture.columns[this.peak].parts[MEMORY_PARTS.length - 1] < this.totals[this.peak];
    this.draw(isExplained ? "parts" : "sites");
    this.choose(this.peak);
  }

  /** @param {number} column */
  nameOf(column) {
    const { columns } = this.picture;
    const { time, moment } = columns[column];
    return columns[columns.length - 1].time > 0 ? formatTime(time) : `event ${moment}`;
  }

  /** @param {"parts" | "sites"} by */
  draw(by) {
    const { columns, sites } = this.picture;
    const { left, top, bottom, width } = CHART;
    const titles = by === "parts" ? MEMORY_PARTS : sites;
    const order = by === "parts" ? MEMORY_PART_ORDER : [...titles.keys()];
    const used = order.filter((series) => columns.some((column) => column[by][series] > 0));
    const most = Math.max(this.totals[this.peak], 1);
    const yOf = (/** @type {number} */ bytes) => bottom - ((bottom - top) * bytes) / most;
    const edge = (/** @type {number[]} */ levels) =>
      levels.flatMap((bytes, i) => [i, i + 1].map((x) => `${left + x * this.pitch},${yOf(bytes)}`));
    let below = columns.map(() => 0);
    this.svg.replaceChildren();
    for (const series of used) {
      const above = below.map((bytes, i) => bytes + columns[i][by][series]);
      const points = [...edge(above), ...edge(below).reverse()].join(" ");
      this.svg.append(
        svgElement(
          "polygon",
          { points, fill: memoryColor(series, titles.length) },
          svgElement("title", {}, titles[series]),
        ),
      );
      below = above;
    }
    for (let bytes = 0; bytes <= most; bytes += ticksOf({ start: 0, end: most }, 5).step)
      this.svg.append(
        svgElement(
          "text",
          { x: left - 6, y: yOf(bytes) + 4, "text-anchor": "end" },
          formatSize(bytes),
        ),
      );
    this.svg.append(
      svgElement("text", { x: left, y: bottom + 17 }, this.nameOf(0)),
      svgElement(
        "text",
        { x: (left + width) / 2, y: bottom + 17, "text-anchor": "middle" },
        "Allocations and releases, in order. Click on a moment to see what is live.",
      ),
      svgElement(
        "text",
        { x: width, y: bottom + 17, "text-anchor": "end" },
        this.nameOf(columns.length - 1),
      ),
      this.cursor,
    );
    this.legend.replaceChildren(
      ...used.flatMap((series) => [
        element("span", "", memorySwatch(memoryColor(series, titles.length)), titles[series]),
        " ",
      ]),
    );
    for (const [name, each] of Object.entries(this.switches))
      each.setAttribute("aria-pressed", String(name === by));
  }

  /** @param {number} column */
  choose(column) {
    const { columns } = this.picture;
    this.chosen = clamp(column, 0, columns.length - 1);
    const x = String(CHART.left + (this.chosen + 0.5) * this.pitch);
    this.cursor.setAttribute("x1", x);
    this.cursor.setAttribute("x2", x);
    const { phase } = columns[this.chosen];
    let rest = this.totals[this.chosen];
    const when = `${this.nameOf(this.chosen)}${phase === "other" ? "" : ` (${phase})`}${this.chosen === this.peak ? ", the peak" : ""}`;
    this.svg.setAttribute("aria-valuetext", when);
    this.live.replaceChildren(element("p", "strong", `${formatSize(rest)} is live at ${when}`));
    for (const { site, part, bytes, blocks, stacks } of linesOfMemory(this.picture, this.chosen)) {
      const figures = element(
        "span",
        "figure",
        ` ${MEMORY_PARTS[part]}${blocks > 0 ? `, ${formatCount(blocks, "block")}` : ""}`,
      );
      const line = element(
        "summary",
        "",
        memorySwatch(memoryColor(part, MEMORY_PARTS.length)),
        element("b", "", formatSize(bytes)),
        ` ${site}`,
        figures,
      );
      const texts = stacks.map(({ size, text }) =>
        element("pre", "", stacks.length > 1 ? `${formatSize(size)}:\n${text}` : text),
      );
      this.live.append(element("details", "", line, ...texts));
      rest -= bytes;
    }
    if (rest > 0)
      this.live.append(element("p", "soft", `Smaller stacks hold the other ${formatSize(rest)}.`));
  }
}

/** @param {Figures} figures */
export function memoryChart({ memory = [] }) {
  return memory.map((picture) => new MemoryChart(picture).element);
}
