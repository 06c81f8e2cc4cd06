// The call tree as a flame graph. Its nodes are few enough to be buttons, which a keyboard can reach.
/* global element, button, colorOf, rowsOf, formatShare, formatTime, Tooltip, briefLabel, ROW_HEIGHT */
/* exported FlameGraph */

const NARROWEST_NODE = 0.0008;

/** @typedef {{row: Row, value: number, parent: FlameNode | null, children: FlameNode[]}} FlameNode */

/**
 * The tree under one root, with the largest children first.
 * @param {Row[]} rows
 * @param {string} key The column that gives the widths.
 */
function growTree(rows, key) {
  /** @type {FlameNode} */
  const root = { row: { id: -1, name: "All", kind: "step" }, value: 0, parent: null, children: [] };
  /** @type {Map<number, FlameNode>} */
  const nodes = new Map(rows.map((row) => [row.id, { row, value: row[key] || 0, parent: null, children: [] }]));
  for (const node of [...nodes.values()].sort((a, b) => b.value - a.value)) {
    node.parent = nodes.get(node.row.parent) || root;
    if (node.value > 0) node.parent.children.push(node);
  }
  root.value = root.children.reduce((sum, { value }) => sum + value, 0);
  return { root, nodes };
}

/**
 * Each node that is wide enough to see, from `focus` down, with its ancestors above it.
 * @param {FlameNode} focus
 */
function layOutFlames(focus) {
  const path = [];
  for (let above = focus.parent; above; above = above.parent) path.unshift(above);
  const boxes = path.map((node, depth) => ({ node, depth, left: 0, width: 1 }));
  const waiting = [{ node: focus, depth: path.length, left: 0, width: 1 }];
  for (let box = waiting.pop(); box; box = waiting.pop()) {
    boxes.push(box);
    // Threads run side by side, so children can add up to more than their parent.
    const { children, value } = box.node;
    const scale = box.width / Math.max(value, children.reduce((sum, child) => sum + child.value, 0));
    const inside = [];
    let { left } = box;
    for (const node of children.filter((child) => child.value * scale >= NARROWEST_NODE)) {
      inside.push({ node, depth: box.depth + 1, left, width: node.value * scale });
      left += node.value * scale;
    }
    waiting.push(...inside.reverse());
  }
  return boxes;
}

class FlameGraph {
  /**
   * @param {Actions} actions
   * @param {() => void} changed
   */
  constructor(actions, changed) {
    this.actions = actions;
    this.changed = changed;
    this.element = element("div", "flame");
    this.tooltip = new Tooltip();
    /** @type {Figures} */
    this.figures = { steps: 1, step: 0, tables: {} };
    this.by = "host";
    this.focus = -1;
  }

  /**
   * @param {string} by
   * @param {number} focus
   */
  change(by, focus) {
    this.by = by;
    this.focus = focus;
    this.tooltip.hide();
    this.draw();
    this.changed();
    const current = this.element.querySelector(".node.current");
    if (current instanceof HTMLElement) current.focus({ preventScroll: true });
  }

  /**
   * @param {FlameNode} node
   * @param {FlameNode} root
   */
  figuresOf({ row, value }, root) {
    const { steps } = this.figures;
    const own = this.by === "host" && row.self ? `, ${formatTime(row.self / steps)} its own` : "";
    return `${formatTime(value / steps)} (${formatShare(value / root.value)})${own}`;
  }

  /**
   * @param {ReturnType<layOutFlames>[0]} box
   * @param {FlameNode} root
   */
  drawNode({ node, depth, left, width }, root) {
    const { id, kind } = node.row;
    const name = node.row.name || "Other threads";
    const made = button("node", () => this.change(this.by, id), briefLabel([name, kind === "function" ? "python" : kind]));
    made.classList.toggle("current", id === this.focus);
    Object.assign(made.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${depth * (ROW_HEIGHT + 2)}px`,
      background: colorOf(kind, name),
    });
    made.addEventListener("pointermove", (event) => this.tooltip.show(event, this.figuresOf(node, root), name));
    made.addEventListener("pointerleave", () => this.tooltip.hide());
    return made;
  }

  draw() {
    const rows = rowsOf(this.figures, "tree");
    const hasDevice = rows.some(({ device }) => device > 0);
    if (!hasDevice) this.by = "host";
    const { root, nodes } = growTree(rows, this.by === "device" ? "device" : "total");
    const chosen = nodes.get(this.focus);
    const focus = chosen && chosen.value > 0 ? chosen : root;
    if (root.value === 0) {
      this.element.replaceChildren(element("p", "soft", "This trace has no operators, regions or frames on the host."));
      return;
    }

    const bar = element("div", "toolbar");
    for (const by of hasDevice ? ["host", "device"] : []) {
      const choice = button("", () => this.change(by, this.focus), `By ${by} time`);
      choice.setAttribute("aria-pressed", String(by === this.by));
      bar.append(choice);
    }
    const { name } = focus.row;
    bar.append(element("span", "name", `${name || "Other threads"}: ${this.figuresOf(focus, root)}`));
    if (focus !== root && name) bar.append(button("", () => this.actions.show(`name:${name}`), "Show on the timeline"));

    const boxes = layOutFlames(focus);
    const graph = element("div", "nodes", ...boxes.map((box) => this.drawNode(box, root)));
    graph.style.height = `${(Math.max(...boxes.map(({ depth }) => depth)) + 2) * (ROW_HEIGHT + 2)}px`;
    this.element.replaceChildren(bar, element("div", "scroller", graph));
  }
}
