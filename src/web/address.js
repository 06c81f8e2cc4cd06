// The view, kept after the # of the address, so that a reload or a colleague sees the same.
/* exported readAddress, writeAddress */

/**
 * @typedef {object} ViewState
 * @property {string} tab
 * @property {number[]} files
 * @property {number[]} time The start and end of the timeline, or nothing for its overview.
 * @property {number[]} span Its file and its id, or nothing.
 * @property {string} light
 * @property {number} top How far the timeline is scrolled.
 * @property {string[]} toggled The tracks that are not folded as they would be by default.
 * @property {string} flame "host" or "device".
 * @property {number[]} node What the flame graph is zoomed to, or nothing.
 */

/** @returns {ViewState} */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const list = (/** @type {string} */ name) => (fields.get(name) || "").split(",").filter(Boolean);
  const numbers = (/** @type {string} */ name) => list(name).map(Number).filter(Number.isFinite);
  return {
    tab: fields.get("tab") || "",
    files: numbers("files"),
    time: numbers("time"),
    span: numbers("span"),
    light: fields.get("light") || "",
    top: numbers("top")[0] || 0,
    toggled: list("toggled"),
    flame: fields.get("flame") || "",
    node: numbers("node"),
  };
}

/** @param {ViewState} state */
function writeAddress(state) {
  // A notebook's frame has no address of its own.
  if (location.protocol === "about:") return;
  const fields = Object.entries(state)
    .filter(([, value]) => value && String(value))
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value)).replace(/%2C/g, ",")}`);
  history.replaceState(null, "", `#${fields.join("&")}`);
}
