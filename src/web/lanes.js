// Where each track of the timeline lies, from the top. Nothing here draws.
/* exported layOutLanes, rowTop, rowAt, ROW_HEIGHT, PIECE_SIZE, LEVEL_SIZE */

const ROW_HEIGHT = 18;
const LANE_PADDING = 3;
const MEMORY_HEIGHT = 44;
const HEADING_HEIGHT = 22;
// A folded track shows its first few rows as thin lines.
const FOLDED_ROWS = 8;
const FOLDED_ROW_HEIGHT = 3;
// Where several files are shown, deeper tracks than this start folded.
const DEEPEST_UNFOLDED = 6;

// How many numbers a piece and a level have; see Pieces.
const PIECE_SIZE = 6;
const LEVEL_SIZE = 3;

/**
 * @typedef {object} Lane
 * @property {OpenFile} open
 * @property {Track | null} track The heading of a file has none.
 * @property {string} key
 * @property {number} top
 * @property {number} height
 * @property {number} rows How many are shown.
 * @property {number} rowHeight
 * @property {boolean} canFold
 * @property {boolean} isFolded
 */

/**
 * @param {OpenFile[]} files
 * @param {Set<string>} toggled
 */
function layOutLanes(files, toggled) {
  /** @type {Lane[]} */
  const lanes = [];
  let top = 0;
  for (const open of files) {
    const { layout } = open.trace;
    if (files.length > 1) {
      lanes.push({ open, track: null, key: "", top, height: HEADING_HEIGHT, rows: 0, rowHeight: 0, canFold: false, isFolded: false });
      top += HEADING_HEIGHT;
    }
    for (const track of layout ? layout.tracks : []) {
      const key = `${open.file.id}.${track.row}`;
      const canFold = track.depth > 2;
      const isFolded = canFold && (files.length > 1 && track.depth > DEEPEST_UNFOLDED) !== toggled.has(key);
      const rows = isFolded ? Math.min(track.depth, FOLDED_ROWS) : track.depth;
      const rowHeight = track.type === "memory" ? MEMORY_HEIGHT : isFolded ? FOLDED_ROW_HEIGHT : ROW_HEIGHT;
      const height = Math.max(rows * rowHeight, ROW_HEIGHT) + 2 * LANE_PADDING;
      lanes.push({ open, track, key, top, height, rows, rowHeight, canFold, isFolded });
      top += height;
    }
  }
  return lanes;
}

/**
 * A row that is folded away counts as the last that is shown.
 * @param {Lane} lane
 * @param {number} depth
 */
function rowTop(lane, depth) {
  return lane.top + LANE_PADDING + Math.min(depth, lane.rows - 1) * lane.rowHeight;
}

/**
 * The depth of the row at a height, which may be one that the lane does not have.
 * @param {Lane} lane
 * @param {number} y
 */
function rowAt(lane, y) {
  return Math.floor((y - lane.top - LANE_PADDING) / lane.rowHeight);
}
