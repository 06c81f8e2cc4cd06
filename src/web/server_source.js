// Timelines from `tracefix view`, which sends only what a screen can show.
/* exported ServerSource */

/** @implements {Source} */
class ServerSource {
  constructor() {
    this.token = new URLSearchParams(location.search).get("token") || "";
  }

  /**
   * @param {string} path
   * @param {Record<string, string | number | number[]>} fields
   */
  async get(path, fields) {
    const query = Object.entries({ ...fields, token: this.token })
      .filter(([, value]) => value !== "")
      .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
    const reply = await fetch(`${path}?${query.join("&")}`).catch(() => {
      throw new Error("The server does not answer. Is `tracefix view` still running?");
    });
    if (!reply.ok) throw new Error(await reply.text());
    return reply.json();
  }

  /**
   * @param {number} file
   * @param {number[]} beside
   */
  trace(file, beside) {
    return this.get("trace", { file, beside });
  }

  /**
   * @param {number} file
   * @param {PiecesQuery} query
   */
  pieces(file, query) {
    return this.get("pieces", { file, ...query });
  }

  /**
   * @param {number} file
   * @param {number} span
   */
  details(file, span) {
    return this.get("details", { file, span });
  }

  /**
   * @param {number} file
   * @param {string} light
   * @param {Neighbour} [from]
   */
  matches(file, light, from) {
    return this.get("matches", { file, light, ...from });
  }
}
