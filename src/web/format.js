// Quantities for people, and round numbers for axes.
/* exported formatTime, formatExactTime, formatSize, formatShare, formatCount, formatRound, ticksOf,
   rowsOf, clamp */

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
/** @type {[number, string][]} */
const SIZE_UNITS = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]];

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(Math.min(value, most), least);
}

/**
 * The largest unit of which a value has at least one.
 * @param {[number, string][]} units
 * @param {number} value
 */
function unitFor(units, value) {
  return units.find(([size]) => Math.abs(value) >= size) || units[units.length - 1];
}

/**
 * @param {[number, string][]} units
 * @param {number} value
 */
function toThreeDigits(units, value) {
  const rounded = Number(value.toPrecision(3));
  const [size, name] = unitFor(units, rounded);
  const isWhole = size === 1 || Math.abs(rounded / size) >= 100;
  return `${isWhole ? Math.round(value / size) : (rounded / size).toPrecision(3)} ${name}`;
}

/** @param {number} time */
function formatTime(time) {
  return toThreeDigits(TIME_UNITS, time);
}

/** @param {number} bytes */
function formatSize(bytes) {
  return toThreeDigits(SIZE_UNITS, bytes);
}

/**
 * Every digit of a time, in the unit that suits `largest`.
 * @param {number} time
 * @param {number} largest
 */
function formatRound(time, largest) {
  const [size, name] = unitFor(TIME_UNITS, largest);
  return time === 0 ? "0" : `${Number((time / size).toFixed(Math.round(Math.log10(size))))} ${name}`;
}

/** @param {number} time */
function formatExactTime(time) {
  return formatRound(time, time);
}

/** @param {number} share From 0 to 1. */
function formatShare(share) {
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * At most about `most` whole numbers within an interval, a power of ten times 1, 2 or 5 apart.
 * @param {Interval} interval
 * @param {number} most
 */
function ticksOf({ start, end }, most) {
  const least = Math.max((end - start) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  const first = Math.ceil(start / step);
  const values = Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
  return { step, values };
}

/**
 * @param {Figures} figures
 * @param {string} key
 * @returns {Row[]} No rows if there is no such table.
 */
function rowsOf(figures, key) {
  const { columns, rows } = figures.tables[key] || { columns: [], rows: [] };
  return rows.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
}
