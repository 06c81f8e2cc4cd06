// The panel under the timeline, about the span that is chosen.
/* global element, button, colorOf, formatExactTime, formatTime */
/* exported describeSpan, swatch */

const MOST_LISTED_LAUNCHES = 20;

/**
 * @param {string} kind
 * @param {string} [name]
 */
function swatch(kind, name) {
  const made = element("i", "swatch");
  made.style.background = colorOf(kind, name);
  return made;
}

/**
 * The members of a JSON object, with each value as it was written: parsing would round large ids.
 * @param {string} json
 * @returns {[string, string][]}
 */
function membersOf(json) {
  /** @type {string[][]} */
  const members = [[]];
  let depth = 0;
  for (const token of json.slice(1).replace(/}$/, "").match(/"(?:[^"\\]|\\.)*"|[[\]{},:]|[^"[\]{},:]+/g) || []) {
    depth += Number("[{".includes(token)) - Number("]}".includes(token));
    if (token === "," && depth === 0) members.push([]);
    else members[members.length - 1].push(token === "," ? ", " : token);
  }
  const plain = (/** @type {string} */ text) => (/^"(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-f]{4})*"$/i.test(text) ? JSON.parse(text) : text);
  return members.filter((tokens) => tokens.length > 2).map(([key, , ...value]) => [plain(key), plain(value.join(""))]);
}

/**
 * @param {string} title
 * @param {[string, Node | string][]} fields
 */
function fieldsColumn(title, fields) {
  const list = element("dl", "", ...fields.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
  return element("div", "", element("h3", "", title), list);
}

/**
 * @param {string} title
 * @param {Span[]} spans
 * @param {(id: number) => void} goTo
 */
function spansColumn(title, spans, goTo) {
  const lines = spans.map((span) =>
    button("line", () => goTo(span.id), swatch(span.kind, span.label), element("span", "name", span.label), element("span", "figure", formatTime(span.duration)))
  );
  return element("div", "", element("h3", "", title), ...lines);
}

/**
 * @param {Details} details
 * @param {Track} track
 * @param {{goTo: (id: number) => void, show: (light: string) => void}} actions
 */
function timesOf(details, track, { goTo, show }) {
  const { stack, cause, merged = 1 } = details;
  /** @type {[string, Node | string][]} */
  const fields = [
    [merged > 1 ? `${merged} merged spans take` : "Duration", formatExactTime(details.duration)],
    ["Start", formatExactTime(details.start)],
    ["Track", [track.owner, track.name].filter(Boolean).join(" · ")],
  ];
  if (details.category) fields.push(["Category", details.category]);
  if (track.type === "stream" && stack.length > 0) {
    const [launch] = stack;
    const delay = details.start - launch.start;
    fields.push(["Launched by", button("link", () => goTo(launch.id), launch.label)]);
    if (merged === 1) fields.push(["Starts", `${formatExactTime(Math.abs(delay))} ${delay < 0 ? "before" : "after"} that does`]);
  }
  if (details.launchedCount > 0) fields.push(["On the device", formatExactTime(details.launchedTime)]);
  if (cause) {
    const link = button("link", () => show(`cause:${cause}`), cause);
    fields.push([details.kind === "idle" ? `${details.percent}% of it` : "Cause", link]);
  }
  if (details.name && details.name !== details.label) fields.push(["Full name", details.name]);
  return fields;
}

/**
 * @param {Details} details
 * @param {Track} track
 * @param {{goTo: (id: number) => void, show: (light: string) => void, close: () => void}} actions
 */
function describeSpan(details, track, actions) {
  const { label, kind, stack, launched, launchedCount } = details;
  const heading = element("header", "", swatch(kind, label), element("h2", "name", kind === "idle" ? `Idle: ${label}` : label));
  if (details.name !== undefined) heading.append(button("", () => actions.show(`name:${label}`), "Light up all of this name"));
  heading.append(button("", actions.close, "Close"));

  const columns = [fieldsColumn("Times", timesOf(details, track, actions))];
  const members = membersOf(details.arguments || "{}");
  if (members.length > 0) columns.push(fieldsColumn("Arguments", members));
  if (stack.length > 0) columns.push(spansColumn("Stack, innermost first", stack, actions.goTo));
  if (launched.length > 0) {
    const listed = launched.slice(0, MOST_LISTED_LAUNCHES);
    const title = listed.length < launchedCount ? `Launched, ${listed.length} of ${launchedCount.toLocaleString("en")}` : "Launched";
    columns.push(spansColumn(title, listed, actions.goTo));
  }
  return [heading, element("div", "columns", ...columns)];
}
