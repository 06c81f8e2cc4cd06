// The frame of the page: its bar, the answer at the side, and the tabs.
/* global element, button, findElement, KEYS */
/* exported Panels */

class Panels {
  /** @param {(tab: string) => void} switchTo */
  constructor(switchTo) {
    this.switchTo = switchTo;
    this.files = element("div", "files");
    this.answer = element("aside", "answer");
    this.tabs = element("nav", "tabs");
    this.tabs.setAttribute("role", "tablist");
    this.content = element("div", "content", this.tabs);
    /** @type {Map<string, {tab: HTMLElement, panel: HTMLElement}>} */
    this.byName = new Map();
    this.current = "";

    this.search = element("input", "search");
    this.search.type = "search";
    this.search.placeholder = "Search spans  ( / )";
    this.search.setAttribute("aria-label", "Search spans by name");
    this.message = element("div", "message");
    this.message.setAttribute("role", "alert");

    const lines = KEYS.flatMap(([keys, effect]) => [element("dt", "", keys), element("dd", "", effect)]);
    /** @type {HTMLDialogElement} */
    this.help = element("dialog", "", element("h2", "", "Keys"), element("dl", "", ...lines), button("", () => this.help.close(), "Close"));
    const bar = element("header", "bar", element("h1", "", "tracefix"), this.files, this.search, button("", () => this.help.showModal(), "Keys"));
    document.body.classList.add("panels");
    findElement("#report").before(bar, this.answer, this.content, this.message, this.help);
  }

  /**
   * @param {string} name
   * @param {string} title
   * @param {HTMLElement[]} children
   */
  add(name, title, ...children) {
    const tab = button("", () => this.switchTo(name), title);
    const panel = element("div", `panel of-${name}`, ...children);
    tab.setAttribute("role", "tab");
    panel.setAttribute("role", "tabpanel");
    panel.setAttribute("aria-label", title);
    panel.hidden = true;
    this.tabs.append(tab);
    this.content.append(panel);
    this.byName.set(name, { tab, panel });
  }

  /** @param {string} name One that is not known stands for the first. */
  show(name) {
    this.current = this.byName.has(name) ? name : [...this.byName.keys()][0];
    for (const [each, { tab, panel }] of this.byName) {
      tab.setAttribute("aria-selected", String(each === this.current));
      panel.hidden = each !== this.current;
    }
  }

  /** @param {string} text With none, the message goes away. */
  say(text, { isError = false } = {}) {
    this.message.classList.toggle("error", isError);
    this.message.replaceChildren(...(text ? [text] : []), ...(isError ? [button("", () => this.say(""), "Close")] : []));
  }
}
