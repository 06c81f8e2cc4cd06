// Ties the panels together: which files are open, what is chosen and lit, and the address.
/* global element, button, findElement, Panels, Timeline, TimelineInput, FlameGraph, ServerSource, EmbeddedSource,
   describeAnswer, describeSpan, enliven, filePicker, titleOfFile, readAddress, writeAddress, formatCount,
   formatTime, MOST_OPEN_FILES */
/* exported App */

// Browsers refuse to change the address very often.
const ADDRESS_MILLISECONDS = 250;
const TYPING_MILLISECONDS = 150;
// How much of the width a span takes when the page goes to it.
const SHARE_OF_SPAN = 0.4;
const SHARE_OF_STEP = 0.9;

class App {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.isServed = data.mode === "served";
    /** @type {Source} */
    this.source = this.isServed ? new ServerSource() : new EmbeddedSource(data);
    /** What the user asks for is done in turn, so a slow answer never undoes a later wish. */
    this.queue = Promise.resolve();
    this.addressTimer = 0;
    this.typingTimer = 0;

    /** @type {Actions} */
    this.actions = { show: (light, file) => this.act(() => this.show(light, file)) };
    if (this.isServed) this.actions.showRank = (run, rank, light) => this.act(() => this.showRank(run, rank, light));
    this.panels = new Panels((tab) => this.switchTo(tab));
    this.timeline = new Timeline(this.source, { moved: () => this.remember(), failed: (error) => this.fail(error) });
    this.input = new TimelineInput(this.timeline, (file, id, how) => this.act(() => this.choose(file, id, how)));
    this.flame = new FlameGraph(this.actions, () => this.remember());
    this.status = element("div", "status");
    this.status.setAttribute("role", "status");
    this.remark = element("p", "remark");
    this.details = element("section", "details");
    this.details.setAttribute("aria-live", "polite");
    this.details.hidden = true;
    this.addPanels();

    const { search } = this.panels;
    search.addEventListener("input", () => {
      clearTimeout(this.typingTimer);
      this.typingTimer = setTimeout(() => this.act(() => this.search()), TYPING_MILLISECONDS);
    });
    document.addEventListener("keydown", (event) => this.key(event) && event.preventDefault());
    window.addEventListener("hashchange", () => this.act(() => this.restore()));
    this.act(() => this.restore());
  }

  addPanels() {
    const { data, panels } = this;
    const report = findElement("#report");
    const figuresOf = (/** @type {number} */ file) => (data.shown.find(({ id }) => id === file) || {}).figures;
    for (const section of report.querySelectorAll(":scope > section")) enliven(section, { runs: data.runs, figuresOf }, this.actions);
    const ofRuns = [...report.querySelectorAll("[data-run]")].map((charts) => /** @type {HTMLElement} */ (charts.parentElement));
    panels.add("timeline", "Timeline", this.remark, this.timeline.element, this.details);
    panels.add("flame", "Flame graph", this.flame.element);
    panels.add("tables", "Tables", report);
    if (ofRuns.length > 0) panels.add("ranks", "Ranks", element("div", "document", ...ofRuns));
    panels.tabs.append(this.status);
  }

  /** @param {() => Promise<unknown>} wish */
  act(wish) {
    this.queue = this.queue.then(wish).then(() => this.remember(), (error) => this.fail(error));
  }

  /** @param {Error} error */
  fail(error) {
    this.panels.say(error.message, { isError: true });
  }

  get openIds() {
    return this.timeline.files.map(({ file }) => file.id);
  }

  remember() {
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(() => {
      const { timeline, flame } = this;
      if (timeline.files.length === 0) return;
      writeAddress({
        tab: this.panels.current,
        files: this.openIds,
        time: [timeline.target.start, timeline.target.end].map(Math.round),
        span: timeline.chosen ? [timeline.chosen.file, timeline.chosen.details.id] : [],
        light: timeline.light,
        top: Math.round(timeline.scroller.scrollTop),
        toggled: [...timeline.toggled],
        flame: flame.by === "host" ? "" : flame.by,
        node: flame.focus < 0 ? [] : [flame.focus],
      });
    }, ADDRESS_MILLISECONDS);
  }

  async restore() {
    const { timeline, flame, panels, data } = this;
    const state = readAddress();
    const known = state.files.filter((id) => data.files.some((file) => file.id === id));
    timeline.toggled = new Set(state.toggled);
    panels.show(state.tab);
    await this.open(known.length > 0 ? known : [data.shown[0].id]);
    timeline.layOut();
    flame.by = state.flame === "device" ? "device" : "host";
    [flame.focus = -1] = state.node;
    flame.draw();
    if (!state.tab && !timeline.files[0].trace.layout) panels.show("tables");
    if (state.time.length === 2) timeline.moveTo({ start: state.time[0], end: state.time[1] });
    await this.light(state.light);
    const [file, id = -1] = state.span;
    await this.choose(file, this.openIds.includes(file) ? id : -1);
    timeline.scroller.scrollTop = state.top;
  }

  /** @param {string} tab */
  switchTo(tab) {
    this.panels.show(tab);
    this.timeline.moved();
  }

  /**
   * Puts files on the timeline. The rest of the page is about the first.
   * @param {number[]} ids
   */
  async open(ids) {
    const { timeline, panels, data } = this;
    const before = timeline.files;
    const entries = [...new Set(ids)].flatMap((id) => data.files.filter((file) => file.id === id));
    const wanted = entries.filter(({ run }) => run === entries[0].run).slice(0, this.isServed ? MOST_OPEN_FILES : 1);
    /** @type {OpenFile[]} */
    const files = [];
    panels.say("");
    for (const file of wanted) {
      const known = before.find((open) => open.file === file);
      if (!known) panels.say(`Reading ${titleOfFile(file)}…`);
      try {
        const trace = known ? known.trace : await this.source.trace(file.id, files.map((open) => open.file.id));
        files.push({ file, trace, shift: files.length > 0 ? trace.origin - files[0].trace.origin : 0 });
        panels.say(entries.length > wanted.length ? `Only ${formatCount(wanted.length, "file")} can be shown together.` : "", { isError: entries.length > wanted.length });
      } catch (error) {
        const failure = new Error(`${file.path}: ${/** @type {Error} */ (error).message}`);
        if (files.length === 0) throw failure;
        this.fail(failure);
        break;
      }
    }
    timeline.setFiles(files);
    const choose = (/** @type {number[]} */ chosen) => this.act(() => this.open(chosen).then(() => this.light(timeline.light)));
    panels.files.replaceChildren(...filePicker(data.files, files.map(({ file }) => file), { canStack: this.isServed, choose }));
    if (timeline.chosen && !this.openIds.includes(timeline.chosen.file)) await this.choose(-1, -1);
    if (before.length === 0 || before[0].file !== files[0].file) this.turnTo(files[0], before[0]);
  }

  /**
   * @param {OpenFile} open The file that the page is now about.
   * @param {OpenFile} [before]
   */
  turnTo(open, before) {
    const { timeline, data } = this;
    const { file, trace } = open;
    document.title = `${titleOfFile(file)} · tracefix`;
    // Another rank of the same job is shown at the same moment, if it has that.
    const by = before && this.isServed && before.file.run === file.run ? before.trace.origin - trace.origin : Infinity;
    const same = { start: timeline.target.start + by, end: timeline.target.end + by };
    const typical = (trace.parts || []).find(({ title }) => title === "typical");
    timeline.moveTo(same.start < timeline.overview.end && same.end > 0 ? same : typical || timeline.overview);
    this.describeLimits(trace);

    if (trace.html) this.replaceSection(trace.html, trace.figures);
    const concerns = (/** @type {Element} */ section) => {
      const charts = section.querySelector(".charts");
      return !(charts instanceof HTMLElement) || charts.dataset.file === String(file.id) || charts.dataset.run === String(file.run);
    };
    const sections = [...document.querySelectorAll(".of-ranks section, #report > section")].filter(concerns);
    sections.sort((a, b) => Number(Boolean(b.closest(".of-ranks"))) - Number(Boolean(a.closest(".of-ranks"))));
    const findings = [...document.querySelectorAll("#report .finding")];
    this.panels.answer.replaceChildren(...describeAnswer({ figures: trace.figures, run: data.runs[file.run], sections, findings }, this.actions));
    this.flame.figures = trace.figures;
    this.flame.focus = -1;
    this.flame.draw();
  }

  /**
   * Puts the tables of one file in the place of those of any others.
   * @param {string} html From the server, which has escaped all text in it.
   * @param {Figures} figures
   */
  replaceSection(html, figures) {
    const [first, ...others] = [...document.querySelectorAll("#report [data-file]")].map((charts) => /** @type {Element} */ (charts.parentElement));
    const holder = element("div");
    holder.innerHTML = html;
    enliven(holder.children[0], { runs: [], figuresOf: () => figures }, this.actions);
    first.replaceWith(holder.children[0]);
    for (const other of others) other.remove();
  }

  /**
   * Says what the timeline lacks, if anything.
   * @param {Trace} trace
   */
  describeLimits({ layout, parts = [], bucket = 0 }) {
    const steps = parts.filter(({ title }) => title !== "all");
    const words = [];
    if (!layout) words.push("This page has no timeline.");
    if (steps.length > 0) words.push("This page holds only", ...steps.map((part) => button("", () => this.timeline.moveTo(part, { glides: true }), `the ${part.title} step`)));
    if (bucket > 0) words.push(`Spans shorter than ${formatTime(bucket)} are merged.`);
    if (words.length > 0) words.push("tracefix view shows all of the trace.");
    if (layout && layout.tracksLeftOut > 0) words.push(`The ${formatCount(layout.tracksLeftOut, "track")} with the fewest spans are not shown.`);
    this.remark.replaceChildren(...words.flatMap((word) => [word, " "]));
    this.timeline.element.hidden = !layout;
  }

  /**
   * @param {number} file
   * @param {number} id Or -1 for nothing.
   * @param {Parameters<Chooser>[2]} how
   */
  async choose(file, id, { reveals = false, share = undefined } = {}) {
    const { timeline } = this;
    const details = id < 0 ? null : await this.source.details(file, id);
    const lane = details && timeline.laneOf(file, details.row);
    timeline.chosen = details && lane ? { file, details } : null;
    this.details.hidden = !timeline.chosen;
    timeline.update();
    if (!details || !lane || !lane.track) return;
    const actions = {
      goTo: (/** @type {number} */ other) => this.act(() => this.choose(file, other, { reveals: true })),
      show: (/** @type {string} */ light) => this.act(() => this.light(light)),
      close: () => this.act(() => this.choose(-1, -1)),
    };
    const hadFocus = this.details.contains(document.activeElement);
    this.details.replaceChildren(...describeSpan({ ...details, start: details.start + lane.open.shift }, lane.track, actions));
    if (hadFocus) timeline.scroller.focus();
    if (reveals || share) timeline.reveal(file, details, share);
  }

  /**
   * Lights up spans, and returns the matches in each open file.
   * @param {string} light With none, nothing is lit.
   */
  async light(light) {
    const { timeline, panels } = this;
    const all = light ? await Promise.all(this.openIds.map((file) => this.source.matches(file, light))) : [];
    const count = all.reduce((sum, matches) => sum + matches.count, 0);
    timeline.light = count > 0 ? light : "";
    timeline.update();
    if (document.activeElement !== panels.search) panels.search.value = light.startsWith("text:") ? light.slice("text:".length) : "";
    for (const line of panels.answer.querySelectorAll("button[data-light]"))
      line.setAttribute("aria-pressed", String(line.getAttribute("data-light") === light));

    const subject = light.replace(/^step:/, "Step ").replace(/^(text|name|cause|kernels):/, "").replace("\n", " ");
    const time = formatTime(all.reduce((sum, matches) => sum + matches.time, 0));
    const absence = this.remark.childNodes.length > 0 ? "none in this page" : "none";
    const figures = count === 0 ? absence : light.startsWith("step:") ? "" : `${formatCount(count, "span")}, ${time}`;
    const step = (/** @type {boolean} */ forward) => () => this.act(() => this.step(forward));
    const steps = count > 1 ? [button("", step(false), "Previous"), button("", step(true), "Next")] : [];
    const clear = button("", () => this.act(() => this.light("")), "Clear");
    this.status.replaceChildren(...(light ? [element("span", "name", subject), element("span", "figure", figures), ...steps, clear] : []));
    return all;
  }

  /**
   * Lights up spans, and goes to the longest in a file.
   * @param {string} light
   * @param {number} file
   */
  async show(light, file = this.openIds[0]) {
    if (!this.openIds.includes(file)) await this.open([file]);
    this.switchTo("timeline");
    const all = await this.light(light);
    const own = this.openIds.indexOf(file);
    const at = all[own].count > 0 ? own : all.findIndex(({ count }) => count > 0);
    if (at < 0) return;
    await this.choose(this.openIds[at], all[at].id, { share: light.startsWith("step:") ? SHARE_OF_STEP : SHARE_OF_SPAN });
    if (document.activeElement !== this.panels.search) this.timeline.scroller.focus();
  }

  /**
   * Adds a rank below those that are shown.
   * @param {number} run
   * @param {number} rank
   * @param {string} [light]
   */
  async showRank(run, rank, light) {
    const file = this.data.files.find((each) => each.run === run && each.rank === rank);
    const isOfRun = this.timeline.files[0].file.run === run;
    if (file) await this.open([...(isOfRun ? this.openIds.slice(0, MOST_OPEN_FILES - 1) : []), file.id]);
    this.switchTo("timeline");
    if (light) await this.show(light, file && this.openIds.includes(file.id) ? file.id : undefined);
  }

  /** @param {boolean} forward */
  async step(forward) {
    const { chosen, light } = this.timeline;
    if (!light) return;
    if (!chosen) {
      await this.show(light);
      return;
    }
    const { file, details } = chosen;
    const { id } = await this.source.matches(file, light, forward ? { after: details.id } : { before: details.id });
    if (id >= 0) await this.choose(file, id, { reveals: true });
  }

  get searched() {
    const { value } = this.panels.search;
    return value ? `text:${value}` : "";
  }

  async search() {
    if (this.searched) this.switchTo("timeline");
    await this.light(this.searched);
  }

  /**
   * The first Enter goes to the longest match, and later ones to the next.
   * @param {boolean} forward
   */
  async enterSearch(forward) {
    const { chosen } = this.timeline;
    const wanted = this.panels.search.value.toLowerCase();
    const isOnMatch = chosen && this.timeline.light === this.searched && `${chosen.details.name}\n${chosen.details.label}`.toLowerCase().includes(wanted);
    if (isOnMatch) await this.step(forward);
    else if (this.searched) await this.show(this.searched);
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether it was used.
   */
  key({ key, shiftKey, ctrlKey, metaKey, altKey, target }) {
    const { panels, timeline } = this;
    if (ctrlKey || metaKey || altKey || panels.help.open) return false;
    if (target === panels.search && (key === "Enter" || key === "Escape")) {
      clearTimeout(this.typingTimer);
      if (key === "Enter") this.act(() => this.enterSearch(!shiftKey));
      else timeline.scroller.focus();
      return true;
    }
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return false;
    const tab = [...panels.byName.keys()][Number(key) - 1];
    if (tab) this.switchTo(tab);
    else if (key === "/") panels.search.select();
    else if (key === "?") panels.help.showModal();
    else if (panels.current !== "timeline") return false;
    else if (key === "Escape") this.act(() => this.choose(-1, -1).then(() => this.light("")));
    else if (key.toLowerCase() === "n") this.act(() => this.step(!shiftKey));
    else return this.input.key(key);
    if (key === "/") panels.search.focus();
    return true;
  }
}
