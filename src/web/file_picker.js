// Choosing which files, or which ranks of a job, the timeline shows.
/* global element, button */
/* exported filePicker, titleOfFile, MOST_OPEN_FILES */

const MOST_OPEN_FILES = 16;

/** @param {FileEntry} file */
function titleOfFile({ path, rank }) {
  const name = path.replace(/^.*\//, "");
  return rank >= 0 ? `Rank ${rank} · ${name}` : name;
}

/**
 * The files of the ranks in a list such as "0-3, 17", in its order.
 * @param {string} list
 * @param {FileEntry[]} files
 */
function filesOfRanks(list, files) {
  const firstOfRank = [...new Map([...files].reverse().map((file) => [file.rank, file])).values()].reverse();
  return [...list.matchAll(/(\d+)(?:\s*-\s*(\d+))?/g)].flatMap(([, first, last = first]) =>
    firstOfRank.filter(({ rank }) => rank >= Number(first) && rank <= Number(last))
  );
}

/**
 * @param {FileEntry[]} all
 * @param {FileEntry[]} open
 * @param {{canStack: boolean, choose: (ids: number[]) => void}} options
 */
function filePicker(all, open, { canStack, choose }) {
  if (all.length === 1) return [element("span", "name", all[0].path)];
  const [first] = open;
  const hasOneRun = all.every(({ run }) => run === first.run);
  const list = element("select", "", ...all.map((file) => new Option(hasOneRun ? titleOfFile(file) : file.path, String(file.id))));
  list.value = String(first.id);
  list.setAttribute("aria-label", "The file that the page is about");
  list.addEventListener("change", () => choose([Number(list.value)]));

  const others = all.filter(({ run }) => run === first.run);
  if (!canStack || others.length < 2) return [list];
  const ids = open.map(({ id }) => id);
  if (others.some(({ rank }) => rank < 0)) {
    const isAlone = open.length === 1;
    return [list, button("", () => choose(isAlone ? [first.id, ...others.map(({ id }) => id)] : [first.id]), isAlone ? "With the others" : "Alone")];
  }
  const field = element("input", "ranks");
  field.value = open.map(({ rank }) => rank).join(", ");
  field.title = "Ranks to show one above the other, such as 0-3, 17";
  field.addEventListener("change", () => {
    const wanted = filesOfRanks(field.value, [...open, ...others]).map(({ id }) => id);
    choose(wanted.length > 0 ? wanted : ids);
  });
  return [list, element("label", "", "Ranks ", field)];
}
