// Starts the page. The scripts share one scope, and each names at its top what it takes and gives.
/* global App, enliven, find */
/* exported app */

/** @type {App | null} */
let app = null;

document.addEventListener("DOMContentLoaded", () => {
  /** @type {PageData} */
  const data = JSON.parse(find("#data").textContent || "");
  if (data.mode !== "document" && data.shown.length > 0) {
    app = new App(data);
    return;
  }
  const figuresOf = (/** @type {number} */ file) => (data.shown.find(({ id }) => id === file) || {}).figures;
  for (const section of document.querySelectorAll("#report > section")) enliven(section, { runs: data.runs, figuresOf }, null);
});
