// Starts the page. The scripts share one scope, and each names at its top what it takes and gives.
/* global App, enliven, findElement */

document.addEventListener("DOMContentLoaded", () => {
  /** @type {PageData} */
  const data = JSON.parse(findElement("#data").textContent || "");
  if (data.mode !== "document" && data.shown.length > 0) {
    // It stands on the window for tests, and for the console.
    Object.assign(window, { app: new App(data) });
    return;
  }
  const figuresOf = (/** @type {number} */ file) => (data.shown.find(({ id }) => id === file) || {}).figures;
  for (const section of document.querySelectorAll("#report > section")) enliven(section, { runs: data.runs, figuresOf }, null);
});
