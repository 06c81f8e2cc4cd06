import assert from "node:assert/strict";
import test from "node:test";

import { rowsOfBlock } from "../../../src/web/document.js";

test("a change is shown in words, and a question as it was asked", () => {
  const columns = [{ key: "name" }, { key: "kind" }, { key: "saving" }];
  const rows = [
    ["launches", "cause", 5],
    ["input", "input", 4],
    ["region:a=0", "question", 3],
  ];
  assert.deepEqual(
    rowsOfBlock({ key: "what_if", columns, rows }).map(({ name }) => name),
    ["Less time for launches", "No wait for input", "region:a=0"],
  );
});
