"""What servers, daemons and the hosts of a JAX job leave in a logdir."""

import gzip

from support import Case, findings_of, load, rules_of
from support.captures import timed_host
from support.traces import rank_of_job, shifted, span, text, trace

FRONT_END = "node_41.async_llm.1790000009.pt.trace.json"
SESSIONS = "logs/plugins/profile"


class Layouts(Case):
    def places(self, *options):
        """The directory in the copy that each input's output went to."""
        files = self.report("repair", *options, "logs", status=0)["files"]
        return [file["outputs"][0].rpartition("/")[0].removeprefix("repaired/") for file in files]

    def assert_cured(self, rule, *options):
        self.assertIn(rule, rules_of(self.report("scan", *options, "logs")))
        self.assertNotIn("duplicate-rank", rules_of(self.report("repair", *options, "logs")))
        left = findings_of(self.report("scan", *options, "repaired/logs"))
        self.assertEqual([each for each in left if each["fixable"] or each["rule"] == rule], [])


class Servers(Layouts):
    def write_workers(self):
        for rank in (0, 1):
            self.write(f"logs/17-rank-{rank}.179.pt.trace.json", rank_of_job(rank, 2))

    def write_stage(self, stage, start, group):
        for rank in (0, 1):
            content = rank_of_job(rank, 2, clock=start, group=group)
            self.write(f"logs/17.25-TP-{rank}-{stage}.trace.json", content)

    def test_the_front_end_gets_a_directory(self):
        self.write_workers()
        self.write(f"logs/{FRONT_END}", trace(span("handle", 1000, 50), steps=[], rank=None))
        for options in ((), ("--for", "hta")):
            self.assert_cured("server-front-end", *options)
            self.assertEqual(self.places(*options), ["logs/front-end", "logs", "logs"])
        self.assertEqual(set(self.places("--for", "perfetto")), {"logs"})
        self.assertEqual(set(self.places("--ignore", "server-front-end")), {"logs"})

    def test_any_other_trace_that_spoils_the_distributed_view_is_named(self):
        self.write_workers()
        self.assertNotIn("collectives-differ", rules_of(self.report("scan", "logs")))
        self.write("logs/router.json", trace(rank=None))
        self.assertRegex(self.tracefix("scan", "logs").out, "router.json has no rank.*Distributed")

    def test_stages_get_a_directory_each_once_there_are_two(self):
        self.write_stage("EXTEND", 0, "aten::add")
        self.assertEqual(self.places(), ["logs", "logs"])
        self.write_stage("DECODE", 5000, "gloo:all_reduce")
        self.assertFalse(
            rules_of(self.report("scan", "logs")) & {"duplicate-rank", "collectives-differ"}
        )
        self.assertEqual(self.places(), ["logs/DECODE", "logs/EXTEND"] * 2)
        self.assertEqual(len(self.contents("repaired/logs")), 4)
        self.assert_cured("server-stages")

    def test_a_rank_that_one_stage_lacks_is_missing(self):
        for stage, start in (("EXTEND", 0), ("DECODE", 5000)):
            self.write_stage(stage, start, "gloo:all_reduce")
        (self / "logs/17.25-TP-1-DECODE.trace.json").unlink()
        self.assertIn("missing-ranks", rules_of(self.report("scan", "logs")))

    def test_in_place_nothing_is_said_to_be_moved(self):
        self.write_workers()
        self.write(f"logs/{FRONT_END}", trace(rank=None))
        report = self.report("repair", "--in-place", "logs")
        [finding] = [each for each in report["findings"] if each["rule"] == "server-front-end"]
        self.assertFalse(finding["fixed"])


class Processes(Layouts):
    def write_processes(self, *starts):
        for i, start in enumerate(starts):
            self.write(f"logs/libkineto_activities_{40 + i}.json", shifted(trace(rank=None), start))

    def ranks(self):
        report = self.report("repair", "--for", "hta", "logs")
        outputs = (load(self / file["outputs"][0]) for file in report["files"])
        return [output.get("distributedInfo", {}).get("rank") for output in outputs]

    def test_those_of_one_moment_get_ranks_for_hta(self):
        self.write_processes(0, 10, 20)
        self.assertEqual(self.ranks(), [0, 1, 2])
        self.assert_cured("unranked-processes", "--for", "hta")
        self.assertNotIn("unranked-processes", rules_of(self.report("repair", "logs")))

    def test_their_numbers_follow_the_directory(self):
        self.write_processes(0, 10)
        self.ranks()
        self.write("logs/libkineto_activities_39.json", shifted(trace(rank=None), 5))
        self.assertEqual(self.ranks(), [0, 1, 2])

    def test_recordings_of_different_times_and_copies_get_none(self):
        for starts in ((0, 10**6), (0, 0)):
            self.remove("logs", "repaired")
            self.write_processes(*starts)
            self.assertEqual(self.ranks(), [None, None])


class Hosts(Layouts):
    def write_host(self, session, name, start):
        self.write(f"{SESSIONS}/{session}/{name}.xplane.pb", timed_host(start))

    def test_hosts_of_one_capture_get_one_session(self):
        for session, name, start in (("s1", "a", 0), ("s2", "b", 1), ("s3", "c", 2)):
            self.write_host(session, name, start)
            self.write_host(f"t{session}", name, start + 60)
        self.assert_cured("hosts-apart")
        self.assertEqual(
            [place.split("/")[-1] for place in self.places()], ["s1"] * 3 + ["ts1"] * 3
        )

    def test_files_that_name_no_host_do_not_clash(self):
        for session, name in (("s1", "a.x"), ("s2", "b.x")):
            self.write_host(session, name, 0)
            for json in (f"{name}.trace.json.gz", "perfetto_trace.json.gz"):
                self.write(f"{SESSIONS}/{session}/{json}", gzip.compress(text(trace())))
        self.places()
        self.assertEqual(
            [name for name in self.files(f"repaired/{SESSIONS}") if "a.x" not in name],
            [
                "s1/b.x.trace.json.gz",
                "s1/b.x.xplane.pb",
                "s1/perfetto_trace.json.gz",
                "s1/s2/perfetto_trace.json.gz",
            ],
        )

    def test_another_time_or_the_same_host_is_another_capture(self):
        for name, start in (("b", 6), ("a", 1)):
            self.remove("logs", "repaired")
            self.write_host("s1", "a", 0)
            self.write_host("s2", name, start)
            self.assertEqual(len(set(self.places())), 2)
