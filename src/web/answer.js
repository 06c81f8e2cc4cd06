// The panel that the page opens on: the verdict, findings, causes, and what each fix would save.
/* global element, button, colorOf, swatch, rowsOf, formatShare, formatTime */
/* exported describeAnswer */

const MOST_CAUSES = 8;
const SMALLEST_LISTED_SHARE = 0.005;

/**
 * A line with a figure, a bar for its share, and perhaps advice.
 * @param {{share: number, figure: string, text: string, advice?: string, kind?: string}} line
 * @param {(() => void) | null} action
 */
function answerLine({ share, figure, text, advice, kind }, action) {
  const bar = element("span", "bar");
  bar.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  if (kind) bar.style.background = colorOf(kind);
  const children = [
    element("span", "head", element("b", "", formatShare(share)), element("span", "text", text), element("span", "figure", figure)),
    element("span", "groove", bar),
    ...(advice ? [element("span", "advice", advice)] : []),
  ];
  return action ? button("entry", action, ...children) : element("div", "entry", ...children);
}

/**
 * @param {string} title
 * @param {HTMLElement[]} lines
 */
function answerPart(title, lines) {
  return lines.length > 0 ? [element("h2", "", title), ...lines] : [];
}

/**
 * @param {Figures} figures
 * @param {Actions} actions
 */
function causeLines(figures, actions) {
  return rowsOf(figures, "causes")
    .filter(({ share }, i) => i === 0 || (i < MOST_CAUSES && share >= SMALLEST_LISTED_SHARE))
    .map(({ share, time, description, advice, kind }) => {
      const light = `cause:${description}`;
      const line = answerLine({ share, figure: formatTime(time / figures.steps), text: description, advice, kind }, () => actions.show(light));
      line.dataset.light = light;
      return line;
    });
}

/** @param {Figures} figures */
function savingLines(figures) {
  return rowsOf(figures, "what_if").map(({ name, step, saving, advice }) =>
    answerLine({ share: saving / (step + saving), figure: formatTime(saving), text: name, advice }, null)
  );
}

/**
 * @param {Figures} figures
 * @param {Actions} actions
 */
function slowStepLines(figures, actions) {
  return rowsOf(figures, "slow_steps").map(({ step, time, median, description, kind }) => {
    const text = `Step ${step} took ${formatTime(time)}, against ${formatTime(median)}: ${description}`;
    const line = button("entry", () => actions.show(`step:${step}`), element("span", "", swatch(kind), text));
    line.dataset.light = `step:${step}`;
    return line;
  });
}

/**
 * @param {{figures: Figures, run?: RunFigures, sections: Element[], findings: Element[]}} facts The
 *   sections are those of the document that concern the file; their words are used as they are.
 * @param {Actions} actions
 */
function describeAnswer({ figures, run, sections, findings }, actions) {
  const paragraphs = (/** @type {string} */ tone) =>
    sections.flatMap((section) => [...section.querySelectorAll(`:scope > p.${tone}`)].map((p) => element("p", tone, p.textContent || "")));
  const notes = findings.map((finding) => {
    const [title, ...rest] = [...finding.children].map((child) => child.cloneNode(true));
    const made = element("details", finding.className, element("summary", "", ...title.childNodes), ...rest);
    made.open = finding.classList.contains("error");
    return made;
  });
  return [
    ...paragraphs("strong"),
    ...answerPart("Findings", notes),
    ...answerPart("Where the time goes", causeLines(figures, actions)),
    ...answerPart("What a change would save, at best", [...(run ? savingLines(run) : []), ...savingLines(figures)]),
    ...answerPart("Slow steps", slowStepLines(figures, actions)),
    ...answerPart("Notes", paragraphs("soft")),
  ];
}
