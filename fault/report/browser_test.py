"""Drives the timeline page in Chromium: browser_test.py KSIM.

Each case draws a trace with `ksim report`, appends a script that acts as a user would, and reads
that script's answer from the document.
"""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

HOSTILE = '</script><img src=x onerror="document.title=1"><!--'

HARNESS = """<script>
const answer = {};
const type = (text) => { element("search").value = text; element("search").dispatchEvent(new Event("input")); paint(); };
const press = (id) => { element(id).click(); paint(); };
try { %s } catch (error) { answer.error = String(error.stack); }
document.body.append(Object.assign(document.createElement("output"), { textContent: JSON.stringify(answer) }));
</script>"""


def busy_run(rounds: int) -> Iterator[Event]:
    """Five events a round, a round each 10 ms."""
    for n in range(rounds):
        at = {"time_us": n * 10_000}
        place = {"partition": f"orders/{n % 4}", "offset": n // 4}
        yield at | place | {"event": "appended", "broker": 1 + n % 3, "count": 1, "records": [{"value": f"v{n};"}]}
        yield at | place | {"event": "delivered", "process": "billing", "group": "g", "count": 1}
        for state in ("Ongoing", "CompleteCommit"):
            yield at | {"event": "transaction", "transactional_id": "t", "state": state}
        yield at | place | {"event": "committed", "group": "g"}


class Page(unittest.TestCase):
    def drive(self, events: list[Event] | None, script: str) -> Any:
        """Without events, the trace is the demo's."""
        browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
        if not browser:
            self.fail("this test needs Chromium: install it, or name its program in CHROMIUM")
        with tempfile.TemporaryDirectory() as folder:
            trace, page = Path(folder, "run.jsonl"), Path(folder, "run.html")
            if events is None:
                subprocess.run([KSIM, "demo", "--trace", trace], check=True, capture_output=True)
            else:
                lines = [{"event": "trace", "version": 1}, *events]
                trace.write_text("".join(json.dumps(line) + "\n" for line in lines))
            subprocess.run([KSIM, "report", trace], check=True, capture_output=True)
            page.write_text(page.read_text() + HARNESS % script)
            flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
            flags += ["--disable-background-networking", "--disable-component-update", "--window-size=1300,900"]
            flags += [f"--user-data-dir={folder}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
            command = [browser, *flags, "--dump-dom", page.as_uri()]
            document = subprocess.run(command, check=True, capture_output=True, text=True, timeout=600).stdout
        answer = json.loads(html.unescape(re.findall(r"<output>(.*?)</output>", document)[-1]))
        self.assertNotIn("error", answer)
        return answer

    def test_draws_every_kind_of_lane_and_loads_nothing(self) -> None:
        answer = self.drive(
            None,
            """answer.sections = [...new Set(lanes.filter((lane) => lane.bands.length).map((lane) => lane.section))];
            answer.assigned = lanes.some((lane) => lane.name.includes("assigned"));
            answer.lag = [...allSeries.values()].some((series) => series.lag.values.some((lag) => lag > 0));
            answer.loaded = performance.getEntriesByType("resource").length;""",
        )
        sections = ["Faults", "Brokers", "Processes", "Groups", "Transactions", "Leaders"]
        self.assertEqual(answer, {"sections": sections, "assigned": True, "lag": True, "loaded": 0})

    def test_shows_hostile_contents_as_text(self) -> None:
        events: list[Event] = [
            {"time_us": 1, "event": "node", "node": HOSTILE, "change": HOSTILE},
            {"time_us": 2, "event": "appended", "broker": 1, "partition": f"{HOSTILE}/0", "offset": 0, "count": 1,
             "records": [{"key": HOSTILE, "value": HOSTILE}]},
            {"time_us": 3, "event": "violation", "promise": HOSTILE, "detail": HOSTILE, "since_us": 2},
        ]
        answer = self.drive(
            events,
            """answer.images = document.images.length;
            answer.texts = ["detail", "rows", "series"].map((id) => element(id).textContent);""",
        )
        self.assertEqual(answer["images"], 0)
        for text in answer["texts"]:
            self.assertIn(HOSTILE, text)

    def test_opens_at_the_violation_of_a_long_run_and_does_bounded_work(self) -> None:
        violation = {"time_us": 200_000_000, "event": "violation", "promise": "no-loss", "detail": "orders/1@7"}
        answer = self.drive(
            [*busy_run(20_000), violation | {"since_us": 150_000_000}],
            """answer.opened = [view.from, view.selected.time_us, view.to, element("series").value];
            press("zoom-in");
            answer.zoomed = view.to - view.from;
            press("zoom-all");
            answer.rows = element("rows").children.length;
            const start = performance.now();
            for (let frame = 0; frame < 60; ++frame) { zoom(0.9); paint(); }
            answer.frame_ms = (performance.now() - start) / 60;
            answer.boxes = 0;
            Sheet.prototype.box = () => ++answer.boxes;
            press("zoom-all");
            const boxes = answer.boxes;
            type("V1234;");
            Object.assign(answer, { boxes, count: element("count").textContent, found: element("rows").textContent });""",
        )
        print(f"\nA frame of 100,000 events takes {answer['frame_ms']:.1f} ms")
        self.assertEqual(answer["opened"], [145_000_000, 150_000_000, 155_000_000, "group g in orders/1"])
        self.assertEqual(answer["zoomed"], 5_000_000)
        self.assertLess(answer["rows"], 40)
        self.assertLess(answer["boxes"], 10_000)
        self.assertEqual(answer["count"], "1 of 100001 events")
        self.assertIn("v1234;", answer["found"])

    def test_draws_a_trace_without_events(self) -> None:
        answer = self.drive([], 'press("zoom-in"); answer.count = element("count").textContent;')
        self.assertEqual(answer, {"count": "0 of 0 events"})


if __name__ == "__main__":
    KSIM = sys.argv.pop(1)
    unittest.main()
