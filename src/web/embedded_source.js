// Timelines from the excerpts in the page itself. It answers as the server would; an excerpt is small
// enough to be searched from end to end.
/* global PIECE_SIZE */
/* exported EmbeddedSource */

const EMBEDDED_PIECE_SIZE = 9;
// A cause made of many small spans is better seen as the stretches that they add up to.
const MANY_SPANS = 8;
const MOST_LAUNCHED = 200;

/**
 * @typedef {Span & {numbers: number[], parent: number, facts: Facts, track: Track}} EmbeddedSpan
 */

class EmbeddedTimeline {
  /** @param {Excerpt} excerpt */
  constructor(excerpt) {
    this.excerpt = excerpt;
    /** @type {(EmbeddedSpan[] | null)[]} A row of memory has no spans. */
    this.rows = [];
    for (const track of excerpt.layout.tracks)
      for (let row = track.row; row < track.row + track.depth; row++)
        this.rows[row] = track.type === "memory" ? null : this.unpack(track, row);
    this.spans = this.rows.flatMap((row) => row || []).sort((a, b) => a.start - b.start || a.row - b.row);
    this.byId = new Map(this.spans.map((span) => [span.id, span]));
    this.lit = { light: "", spans: new Set(this.spans.slice(0, 0)) };
  }

  /**
   * @param {Track} track
   * @param {number} row
   */
  unpack(track, row) {
    const { rows, labels, facts } = this.excerpt;
    /** @type {EmbeddedSpan[]} */
    const spans = [];
    for (let at = 0; at < rows[row].length; at += EMBEDDED_PIECE_SIZE) {
      const numbers = rows[row].slice(at, at + PIECE_SIZE);
      const [id, start, length, labelAt] = numbers;
      const [parent, factsAt, undrawn] = rows[row].slice(at + PIECE_SIZE, at + EMBEDDED_PIECE_SIZE);
      const [label, kind] = labels[labelAt];
      const duration = length + undrawn;
      spans.push({ id, row, start, duration, label, kind, numbers, parent, facts: facts[factsAt], track });
    }
    return spans;
  }

  /** @param {EmbeddedSpan} span */
  stackOf(span) {
    const stack = [];
    for (let above = this.byId.get(span.parent); above; above = this.byId.get(above.parent)) stack.push(above);
    return stack;
  }

  /**
   * @param {string} sort
   * @param {string} wanted
   * @returns {(span: EmbeddedSpan) => boolean}
   */
  testFor(sort, wanted) {
    if (sort === "text") {
      const lower = wanted.toLowerCase();
      return ({ facts: { name }, label }) => name !== undefined && `${name}\n${label}`.toLowerCase().includes(lower);
    }
    if (sort === "name") {
      const ofModule = (/** @type {string} */ label) => [label.replace(/^.*: /, ""), label.replace(/^.*: |_\d+$/g, "")];
      return ({ facts: { name }, label, kind }) =>
        name !== undefined && [name, label, ...(kind === "module" ? ofModule(label) : [])].includes(wanted);
    }
    if (sort === "cause") {
      const { causes, spansOfCauses: pairs } = this.excerpt;
      const ids = new Set(pairs.filter((_, i) => i % 2 === 1 && causes[pairs[i - 1]] === wanted));
      return (span) => ids.has(span.id) || (span.kind !== "idle" && span.facts.cause === wanted);
    }
    if (sort === "kernels") {
      const [name, shapes] = wanted.split("\n");
      return (span) => {
        const operator = span.track.type === "stream" && this.stackOf(span).find(({ kind }) => kind === "operator");
        return operator ? operator.label === name && (operator.facts.arguments || "").includes(shapes || "") : false;
      };
    }
    const step = this.spans.find(({ track, label }) => track.type === "steps" && label === `Step ${wanted}`);
    return ({ start }) => sort === "step" && step !== undefined && start >= step.start && start < step.start + step.duration;
  }

  /** @param {string} light */
  litBy(light) {
    if (this.lit.light !== light) {
      const colon = light.indexOf(":");
      this.lit = { light, spans: new Set(this.spans.filter(this.testFor(light.slice(0, colon), light.slice(colon + 1)))) };
    }
    return this.lit.spans;
  }

  /**
   * @param {PiecesQuery} query
   * @returns {Pieces}
   */
  pieces({ start, end, rows, light }) {
    /** @param {(span: EmbeddedSpan) => boolean} keeps */
    const visible = (keeps) =>
      rows.map((row) => {
        const spans = this.rows[row];
        if (!spans) return this.excerpt.rows[row];
        return spans
          .filter((span) => span.start <= end && span.start + span.duration >= start && keeps(span))
          .flatMap((span) => span.numbers);
      });
    const lit = light ? visible((span) => this.litBy(light).has(span)) : undefined;
    return { rows: visible(() => true), lit, labels: this.excerpt.labels };
  }

  /**
   * @param {number} id
   * @returns {Details | null}
   */
  details(id) {
    const span = this.byId.get(id);
    if (!span) return null;
    const row = this.rows[span.row] || [];
    const below = (span.row + 1 < span.track.row + span.track.depth && this.rows[span.row + 1]) || [];
    const idOf = (/** @type {Span | undefined} */ other) => (other ? other.id : -1);
    const launched = this.spans.filter(
      (work) => work.track.type === "stream" && span.track.type === "thread" && this.stackOf(work).includes(span)
    );
    return {
      ...span,
      ...span.facts,
      previous: idOf(row[row.indexOf(span) - 1]),
      next: idOf(row[row.indexOf(span) + 1]),
      inside: idOf(below.find(({ start }) => start >= span.start && start < span.start + span.duration)),
      stack: this.stackOf(span),
      launched: launched.slice(0, MOST_LAUNCHED),
      launchedCount: launched.reduce((sum, { numbers }) => sum + numbers[4], 0),
      launchedTime: launched.reduce((sum, { duration }) => sum + duration, 0),
      merged: span.numbers[4],
    };
  }

  /**
   * @param {string} light
   * @param {Neighbour} [from]
   * @returns {Matches}
   */
  matches(light, from) {
    const longestOf = (/** @type {EmbeddedSpan[]} */ spans) =>
      spans.reduce((best, span) => (span.duration > best.duration ? span : best), { id: -1, duration: -1 });
    const lit = [...this.litBy(light)];
    const own = lit.filter(({ facts }) => facts.name !== undefined);
    const derived = lit.filter(({ facts }) => facts.name === undefined);
    const prefersDerived = light.startsWith("step:") || longestOf(own).duration * MANY_SPANS < longestOf(derived).duration;
    const counted = prefersDerived && derived.length > 0 ? derived : own;

    let { id } = longestOf(counted);
    if (from && counted.length > 0) {
      const sign = "after" in from ? 1 : -1;
      const current = this.byId.get("after" in from ? from.after : from.before) || counted[0];
      const ordered = sign > 0 ? counted : [...counted].reverse();
      ({ id } = ordered.find((span) => sign * (span.start - current.start || span.row - current.row) > 0) || ordered[0]);
    }
    return {
      count: counted.reduce((sum, { numbers }) => sum + numbers[4], 0),
      time: counted.reduce((sum, { duration }) => sum + duration, 0),
      id,
    };
  }
}

/** @implements {Source} */
class EmbeddedSource {
  /** @param {PageData} data */
  constructor(data) {
    this.shown = data.shown;
    /** @type {Map<number, EmbeddedTimeline>} */
    this.timelines = new Map();
  }

  /** @param {number} file */
  async trace(file) {
    const { excerpt, figures } = this.shown.filter(({ id }) => id === file)[0];
    if (!excerpt) return { origin: 0, layout: null, figures };
    if (!this.timelines.has(file)) this.timelines.set(file, new EmbeddedTimeline(excerpt));
    return { origin: 0, layout: excerpt.layout, figures, parts: excerpt.parts, bucket: excerpt.bucket };
  }

  /**
   * @param {number} file
   * @param {PiecesQuery} query
   */
  async pieces(file, query) {
    const timeline = this.timelines.get(file);
    return timeline ? timeline.pieces(query) : { rows: [], labels: [] };
  }

  /**
   * @param {number} file
   * @param {number} span
   */
  async details(file, span) {
    const timeline = this.timelines.get(file);
    return timeline ? timeline.details(span) : null;
  }

  /**
   * @param {number} file
   * @param {string} light
   * @param {Neighbour} [from]
   */
  async matches(file, light, from) {
    const timeline = this.timelines.get(file);
    return timeline ? timeline.matches(light, from) : { count: 0, time: 0, id: -1 };
  }
}
