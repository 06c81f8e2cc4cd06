import assert from "node:assert/strict";
import test from "node:test";

import { linesOfMemory } from "../../../src/web/memory_chart.js";

test("stacks of one line and one part are listed once", () => {
  const texts = ["a.py(1): f", "b.py(2): g", "c.py(3): h"];
  const holders = [
    { site: 0, part: 0, frames: [0] },
    { site: 0, part: 3, frames: [0, 1] },
    { site: 0, part: 3, frames: [0, 2] },
  ];
  const columns = [{ live: [0, 50, 1, 1, 40, 2, 2, 30, 3] }];
  const lines = linesOfMemory({ columns, holders, texts }, 0);
  assert.deepEqual(
    lines.map(({ part, bytes, blocks, stacks }) => [part, bytes, blocks, stacks.length]),
    [
      [3, 70, 5, 2],
      [0, 50, 1, 1],
    ],
  );
});
