"""The container: packets, sequences and clocks, and the pairing of begins with ends."""

import gzip
import random
import zlib

from support import READS_ZSTD, Case, findings_of, load, rules_of, zstd
from support.captures import field
from support.pftrace import (
    BEGIN,
    END,
    EPOCH,
    Cuspy,
    Rocprofv3,
    at,
    event,
    interned,
    packet,
    process,
    thread,
)


class PacketCase(Case):
    def spans(self, content):
        """Each is (name, start, duration), from the start of the first."""
        output = self.repaired(self.write("t", content), "--for", "perfetto", "-o", "t.json")
        events = [e for e in load(output)["traceEvents"] if e["ph"] == "X"]
        origin = min(e["ts"] for e in events)
        return sorted((e["name"], e["ts"] - origin, e["dur"]) for e in events)

    def checked(self, content):
        report = self.report("check", "--max", "step=1s", self.write("t", content))
        return report["files"][0]["kernels"], rules_of(report)


class Packets(PacketCase):
    def test_compressed_packets_are_the_same_trace(self):
        packets = Rocprofv3().loop().packets
        halves = [b"".join(packets[:9]), b"".join(packets[9:])]
        expected = self.spans(b"".join(halves))
        for number, compress in [(50, zlib.compress), (133, zstd)][: 1 + READS_ZSTD]:
            content = b"".join(packet(field(number, compress(half))) for half in halves)
            self.assertEqual(self.spans(content), expected)

    def test_a_damaged_packet_is_reported_and_the_rest_is_read(self):
        whole = Rocprofv3().loop().content()
        self.assertNotIn("not-measured", self.checked(whole)[1])
        twice = zlib.compress(packet(field(50, zlib.compress(whole))))
        for bad in (field(50, zlib.compress(whole)[:-9]), field(50, twice), b"\xff"):
            kernels, rules = self.checked(whole + packet(bad) + Rocprofv3().content())
            self.assertEqual(kernels, 8)
            self.assertIn("not-measured", rules)

    def test_a_bomb_is_refused(self):
        bomb = packet(field(50, zlib.compress(bytes(65 << 20), 1)))
        report = self.report("check", self.write("t", bomb), status=1)
        self.assertEqual(rules_of(report), {"past-limit"})

    def test_a_cut_file_is_good_up_to_its_last_whole_packet(self):
        whole = Cuspy().loop().content()
        for content in (whole[:-5], whole[:-5].ljust(len(whole) + 99, b"\0")):
            kernels, rules = self.checked(content)
            self.assertGreaterEqual(kernels, 7)
            self.assertLessEqual({"truncated", "not-measured"}, rules)

    def test_a_full_buffer_fails_a_budget(self):
        whole = Rocprofv3().loop().content()
        for fields, is_lost in (
            (field(10, 500) + field(42, 1), True),
            (field(10, 9) + field(42, 1), False),
            (field(35, field(1, field(18, 3))), True),
            (field(35, field(1, field(18, 0) + field(2, 3))), False),
        ):
            self.assertEqual("not-measured" in self.checked(whole + packet(fields))[1], is_lost)

    def test_a_trace_of_something_else_is_only_named(self):
        chrome = process(1, 9) + thread(2, 1, 9, 9) + at(5, event(BEGIN, 2, "Paint", "memory_copy"))
        android = at(5, field(53, field(2, 1000) + field(14, 1)))
        for content in (chrome + at(9, event(END, 2)), android):
            report = self.report("summary", self.write("t.pftrace", content), status=1)
            [finding] = findings_of(report)
            self.assertEqual(finding["rule"], "not-a-trace")
            self.assertIn("ui.perfetto.dev", finding["message"])

    def test_in_a_logdir_such_a_trace_or_a_broken_one_is_reported_as_unread(self):
        self.write("logs/w0.pftrace", Cuspy().loop().content())
        for content in (process(1, 9) + at(5, event(BEGIN, 1, "Paint")), b"", b"\0\1"):
            self.write("logs/w1.pftrace", content)
            report = self.report("scan", "logs", status=0)
            self.assertEqual([f["rule"] for f in report["findings"]], ["unread-file"])

    def test_a_logdir_finds_it_by_its_content_and_json_is_not_taken_for_it(self):
        self.write("logs/a.bin", Rocprofv3().loop().content())
        self.write("logs/b.pftrace.gz", gzip.compress(Cuspy().loop().content()))
        self.write("logs/notes", "\n\nPaPaPaPaPa")
        self.assertEqual([f["kernels"] for f in self.report("scan", "logs")["files"]], [8, 8])


class Sequences(PacketCase):
    def test_names_belong_to_a_sequence_until_it_forgets_them(self):
        trace = Cuspy()
        begin = field(11, field(9, BEGIN) + field(11, 2) + field(10, 1) + field(22, "cpu_op"))
        for sequence, name in ((2, "a"), (3, "b")):
            trace.packets.append(packet(field(10, sequence), field(12, interned(2, [name]))))
        for start, sequence, forgets in ((0, 2, 0), (10, 3, 0), (20, 3, 1)):
            trace.packets.append(at(EPOCH + start, field(13, forgets), begin, sequence=sequence))
            trace.packets.append(at(EPOCH + start + 5, event(END, 2)))
        self.assertEqual(self.spans(trace.content()), [("", 20, 5), ("a", 0, 5), ("b", 10, 5)])

    def test_a_default_track_and_a_clock_that_counts_in_differences(self):
        trace = Cuspy().batch("cpu_op", ("first", 0, 5))
        boot = field(1, field(1, 6) + field(2, (EPOCH + 100) * 1000))
        own = field(1, field(1, 64) + field(2, 7) + field(3, 1) + field(4, 1000))
        defaults = field(59, field(58, 64) + field(11, field(11, Cuspy.THREAD)))
        trace.packets += [
            packet(field(10, 2), field(13, 1), defaults, field(6, boot + own)),
            packet(field(10, 2), field(8, 10), event(BEGIN, 0, "own", "cpu_op")),
            packet(field(10, 2), field(8, 30), event(END, 0)),
            at(EPOCH + 200, field(58, 6), event(BEGIN, 0, "boot", "cpu_op"), sequence=2),
            packet(field(10, 2), field(8, 70), event(END, 0)),
        ]
        expected = [("boot", 200, 10), ("first", 0, 5), ("own", 110, 30)]
        self.assertEqual(self.spans(trace.content()), expected)


class Pairing(PacketCase):
    def test_slices_that_touch_keep_their_own_ends(self):
        slices = [("a", 0, 50), ("b", 10, 10), ("c", 20, 10), ("d", 30, 0)]
        self.assertEqual(self.spans(Cuspy().batch("cpu_op", *slices).content()), slices)

    def test_a_cut_among_the_ends_leaves_the_slices_that_have_theirs(self):
        slices = [("a", 0, 50), ("b", 10, 10), ("c", 25, 10)]
        self.assertEqual(self.spans(Cuspy().batch("cpu_op", *slices).content()[:-3]), slices[:2])

    def test_any_nesting_in_each_order_that_writers_use(self):
        chance = random.Random(1)
        times = iter(range(10**6))
        slices = []

        def nest(depth):
            start = next(times)
            for _ in range(chance.randrange(1, 3) if depth else 0):
                nest(chance.randrange(depth))
            slices.append((f"op{start}", start, next(times) - start))

        nest(1)
        for _ in range(20):
            nest(4)
        begins = [(start, event(BEGIN, 2, name, "cpu_op")) for name, start, _ in slices]
        ends = [(start + duration, event(END, 2)) for _, start, duration in slices]
        for marks in (
            begins + ends,
            sorted(begins + ends),
            sorted(begins) + sorted(ends),
            [mark for pair in zip(begins, ends, strict=True) for mark in pair],
            chance.sample(begins + ends, 2 * len(slices)),
        ):
            content = Cuspy().content() + b"".join(at(EPOCH + t, fields) for t, fields in marks)
            self.assertEqual(self.spans(content), sorted(slices))
