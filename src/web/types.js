// What the program writes for the page (src/view, src/report/html_data.c). Only tsc reads this file.
// Times are nanoseconds. Those of a trace count from the start of its overview.

/**
 * @typedef {object} PageData
 * @property {"served" | "embedded" | "document"} mode A document has no timeline or panels.
 * @property {FileEntry[]} files
 * @property {RunFigures[]} runs
 * @property {{id: number, excerpt: Excerpt | null, figures: Figures}[]} shown
 */

/** @typedef {{id: number, path: string, rank: number, run: number}} FileEntry */
/** @typedef {{columns: string[], rows: (string | number | null)[][]}} PackedTable */
/** @typedef {{steps: number, step: number, tables: Record<string, PackedTable>}} Figures */
/** @typedef {Figures & {stragglers: number[]}} RunFigures */
/** @typedef {Record<string, any>} Row A row of a table, with the keys of the JSON report. */
/** @typedef {{start: number, end: number}} Interval */

/**
 * @typedef {object} Track
 * @property {"steps" | "causes" | "stream" | "memory" | "thread"} type
 * @property {string} name
 * @property {string} owner Its device or process.
 * @property {number} row The number of its first row.
 * @property {number} depth How many rows it has.
 * @property {number} [peak] Of memory, in bytes.
 */

/**
 * @typedef {object} Layout
 * @property {number} start
 * @property {number} end
 * @property {number} overview The end of what the page opens on, which starts at 0.
 * @property {number} tracksLeftOut
 * @property {Track[]} tracks
 * @property {{kind: string, percents: number[]}[]} minimap
 */

/**
 * @typedef {object} Trace
 * @property {number} origin Where its times count from, on the clock that its run shares.
 * @property {Layout | null} layout
 * @property {Figures} figures
 * @property {string} [html] Its section of the document.
 * @property {Part[]} [parts] All that there is of it, in a page without a server.
 * @property {number} [bucket] There, spans that are shorter than this may be merged.
 */

/** @typedef {Interval & {title: "all" | "typical" | "slowest"}} Part */
/** @typedef {[text: string, kind: string]} Label */

/**
 * A row of spans has six numbers for each piece: the id of its longest span, its start, its length,
 * the position of that span's label, how many spans it has, and how many ninths of it they fill.
 * A row of memory has three for each level: its time, and its highest and last value.
 * @typedef {{rows: number[][], lit?: number[][], labels: Label[]}} Pieces
 */

/** @typedef {Interval & {bucket: number, rows: number[], light: string}} PiecesQuery */

/**
 * @typedef {object} Span
 * @property {number} id
 * @property {number} row Negative if it is not drawn.
 * @property {number} start
 * @property {number} duration
 * @property {string} label
 * @property {string} kind
 */

/**
 * The first three are for a span of the trace. The others are for a gap or a cause.
 * @typedef {object} Facts
 * @property {string} [name]
 * @property {string} [category]
 * @property {string} [arguments] A JSON object.
 * @property {string} [cause]
 * @property {number} [percent] Of its time, that the cause holds.
 */

/**
 * @typedef {object} Surroundings
 * @property {number} previous The id of its neighbour in its row, or -1. So are the next two.
 * @property {number} next
 * @property {number} inside
 * @property {Span[]} stack From its parent outwards. The parent of device work is its launch.
 * @property {Span[]} launched The first of the device work that it launched.
 * @property {number} launchedCount
 * @property {number} launchedTime
 * @property {number} [merged] How many spans it stands for, in a page without a server.
 */

/** @typedef {Span & Facts & Surroundings} Details */
/** @typedef {{count: number, time: number, id: number}} Matches */

/**
 * Its pieces have three more numbers: the id of the span's parent, the position of its facts, and
 * how much longer it lasts than it is drawn.
 * @typedef {object} Excerpt
 * @property {Layout} layout
 * @property {number} bucket
 * @property {Part[]} parts
 * @property {number[][]} rows
 * @property {Label[]} labels
 * @property {Facts[]} facts
 * @property {string[]} causes
 * @property {number[]} spansOfCauses Pairs of a position in `causes` and a span's id.
 */

/**
 * Where the page gets its timelines. `light` is a query as src/view/highlight.h has them.
 * @typedef {object} Source
 * @property {(file: number, beside: number[]) => Promise<Trace>} trace
 * @property {(file: number, query: PiecesQuery) => Promise<Pieces>} pieces
 * @property {(file: number, span: number) => Promise<Details | null>} details
 * @property {(file: number, light: string, from?: Neighbour) => Promise<Matches>} matches
 */

/** @typedef {{after: number} | {before: number}} Neighbour */

/**
 * A file on the timeline. `shift` takes its times to those of the first file.
 * @typedef {{file: FileEntry, trace: Trace, shift: number}} OpenFile
 */

/** @typedef {{file: number, details: Details}} ChosenSpan */

/**
 * What a click on a chart or a table can ask for.
 * @typedef {object} Actions
 * @property {(light: string, file?: number) => void} show Light up spans, and go to the longest.
 * @property {(run: number, rank: number, light?: string) => void} [showRank]
 */
