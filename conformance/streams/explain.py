#!/usr/bin/env python3
"""Runs a command on recorded cases, and traces each difference to the one rule of README.md in which
ksim departs from Kafka Streams.

A case that differs is run again, on both sides, with a sink on every sliding window. The first of
those that differs must do so only by a repeat of Kafka Streams', and no later than the case.
"""

import argparse
import json
import shlex
import sys
import tempfile
from itertools import groupby, zip_longest
from pathlib import Path

from check import Json, Row, first_difference, load, run

RULE = "sliding windows can repeat"
TIMEOUT_S = 1800


def slides(node: Json) -> bool:
    return bool(node.get("window", {}).get("type") == "sliding")


def with_probes(case: Json) -> Json:
    """Each probe is its operator's first child, and writes to the topic `probe.ID`."""
    nodes: list[Json] = []
    for node in case["nodes"]:
        nodes.append(node)
        probe = f"probe.{node['id']}"
        if slides(node):
            nodes.append({"id": f"{probe}.keys", "op": "toWindowStream", "inputs": [node["id"]]})
            nodes.append({"id": probe, "op": "to", "inputs": [f"{probe}.keys"], "topic": probe})
    return {"config": case["config"], "nodes": nodes, "steps": case["steps"]}


def without_repeats(rows: list[Row]) -> list[Row]:
    return [row for row, _ in groupby(rows)]


def is_explained(case: Json, theirs: Json, ours: Json) -> bool:
    for their_step, our_step in zip_longest(theirs["steps"], ours["steps"], fillvalue=Json()):
        for node in filter(slides, case["nodes"]):
            probe = f"probe.{node['id']}"
            their_rows, our_rows = their_step.get(probe, []), our_step.get(probe, [])
            if their_rows != our_rows:
                return bool(without_repeats(their_rows) == our_rows)
        if their_step != our_step and case.get("compare") != "latest":
            return False
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=shlex.split, help="as for check.py")
    parser.add_argument("cases", type=Path, help="a folder of recorded cases")
    args = parser.parse_args()
    paths = sorted(args.cases.rglob("*.json"))
    if not paths:
        parser.error("no cases found")
    answers = run(args.command, paths, TIMEOUT_S)
    cases = {path: load(path) for path in paths}
    differing = [p for p, answer in zip(paths, answers, strict=True) if first_difference(cases[p], answer)]

    with tempfile.TemporaryDirectory() as folder:
        probed = [Path(folder, f"{index}.json") for index in range(len(differing))]
        for path, file in zip(differing, probed, strict=True):
            file.write_text(json.dumps(with_probes(cases[path])))
        recorder = [str(Path(__file__).with_name("record")), "--print"]
        both = [run(command, probed, TIMEOUT_S) if probed else [] for command in (recorder, args.command)]
    unexplained = [
        path for path, theirs, ours in zip(differing, *both, strict=True) if not is_explained(cases[path], theirs, ours)
    ]
    for path in unexplained:
        print(f"{path}: no rule explains the difference")
    print(f"{len(paths) - len(differing)}/{len(paths)} cases match")
    print(f"{len(differing) - len(unexplained)} differ because {RULE}; {len(unexplained)} are unexplained")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main())
