"""Files as they arrive: compressed with zstd, packed, or damaged at their head."""

import io
import tarfile
import unittest
import zipfile

from support import READS_ZSTD, SANITIZED, Case, content_of, findings_of, load, rules_of, zstd
from support.traces import text, trace

GOOD = text(trace(steps=range(1, 400)))
EVENTS = 1 + 5 * 399


@unittest.skipUnless(READS_ZSTD, "this build has no libzstd")
class Zstd(Case):
    def test_frames_give_what_the_plain_file_gives(self):
        expected = load(self.repaired(self.write("w.pt.trace.json", GOOD)))["traceEvents"]
        skippable = b"\x50\x2a\x4d\x18" + bytes([4, 0, 0, 0]) + b"size"
        self.write("logs/w.pt.trace.json.ZST", skippable + zstd(GOOD[:777]) + zstd(GOOD[777:]))
        self.assertEqual(load(self.repaired("logs"))["traceEvents"], expected)

    def test_one_rank_of_two(self):
        self.write("logs/0.pt.trace.json", trace(world=2))
        self.write("logs/1.pt.trace.json.zst", zstd(text(trace(rank=1, world=2))))
        report = self.report("scan", "logs")
        self.assertEqual(
            [[file["rank"] for file in report["files"]], rules_of(report)], [[0, 1], {"zstd"}]
        )

    def test_a_cut_keeps_the_events_of_the_whole_blocks(self):
        frames = [zstd(GOOD[i : i + 50_000]) for i in range(0, len(GOOD), 50_000)]
        packed, kept = b"".join(frames), []
        for size in range(len(frames[0]) + 5, len(packed), 397):
            report = self.report("repair", self.write("t.zst", packed[:size]), status=0)
            self.assertIn("truncated", rules_of(report))
            kept.append(len(load(self / report["files"][0]["outputs"][0])["traceEvents"]))
        self.assertEqual(kept, sorted(kept))
        self.assertGreater(kept[-1], EVENTS * 0.8)

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_a_bomb_takes_little_memory(self):
        self.write(
            "bomb.zst", zstd(GOOD[:-1]) + zstd(b" " * 2**25, "--zstd=wlog=24") * 30 + zstd(b"}")
        )
        self.assertLess(self.peak_memory("check", "bomb.zst"), 2**25)

    def test_a_window_past_the_limit_is_refused(self):
        self.write("wide.zst", zstd(GOOD, "--long=30"))
        self.assertRegex(self.tracefix("check", "wide.zst", status=2).err, "wide.zst: .*zstd -dc")


class Others(Case):
    def message(self, content):
        return findings_of(self.report("check", self.write("t", content), status=1))[0]["message"]

    @unittest.skipIf(READS_ZSTD, "this build has libzstd")
    def test_a_build_without_zstd_says_so(self):
        self.assertIn("this build cannot read", self.message(zstd(GOOD)))

    def test_what_is_packed_or_elsewhere_is_named(self):
        tar, archive = io.BytesIO(), io.BytesIO()
        with tarfile.open(fileobj=tar, mode="w:gz") as packer:
            packer.add(self / self.write("w.json", GOOD), "w.json")
        with zipfile.ZipFile(archive, "w") as packer:
            packer.writestr("w.json", GOOD)
        self.assertIn("tar -xf", self.message(tar.getvalue()))
        self.assertIn("unzip", self.message(archive.getvalue()))
        self.assertIn("git lfs pull", self.message("version https://git-lfs.github.com/spec/v1\n"))

    def test_damage_at_the_head_keeps_every_whole_event(self):
        first = GOOD.index(b'"ProfilerStep#1"')
        for content, events in (
            (b'[rank0]: done\n{"loss": 0.1}\n' + GOOD, EVENTS),
            (GOOD.replace(b"traceEvents", b"traceEv\0nts"), EVENTS),
            (bytes(first) + GOOD[first:], EVENTS - 2),
            (GOOD[first:], EVENTS - 2),
        ):
            output = self.repaired(self.write("t", content))
            self.assertEqual(len(load(output)["traceEvents"]), events, content_of(output)[:300])
