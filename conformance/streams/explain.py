#!/usr/bin/env python3
"""Runs a command on recorded cases, and traces each difference to a rule in README.md.

A case that differs is run again, on both sides, with a sink on every operator to which such a rule
applies. The first of those that differs must do so as its rule says, and no later than the case.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections import Counter
from itertools import groupby, zip_longest
from pathlib import Path

from check import Json, Row, first_difference, load, run

LATE = "unmatched join records can come late"
REPEATED = "sliding windows can repeat"
TIMEOUT_S = 1800


def rule_of(node: Json) -> str | None:
    if node["op"] == "joinStreams" and node["type"] != "inner":
        return LATE
    return REPEATED if node.get("window", {}).get("type") == "sliding" else None


def with_probes(case: Json) -> Json:
    """Each probe is its operator's first child, and writes to the topic `probe.ID`."""
    nodes: list[Json] = []
    for node in case["nodes"]:
        nodes.append(node)
        probe, source = f"probe.{node['id']}", node["id"]
        if rule_of(node) == REPEATED:
            nodes.append({"id": f"{probe}.keys", "op": "toWindowStream", "inputs": [source]})
            source = f"{probe}.keys"
        if rule_of(node):
            nodes.append({"id": probe, "op": "to", "inputs": [source], "topic": probe})
    return {"config": case["config"], "nodes": nodes, "steps": case["steps"]}


def is_unmatched(row: Row) -> bool:
    return bool(row[1].startswith("null|") or row[1].endswith("|null"))


def follows(rule: str, theirs: list[Row], ours: list[Row]) -> bool:
    if rule == REPEATED:
        return [row for row, _ in groupby(theirs)] == [row for row, _ in groupby(ours)]
    # ksim has released more unmatched records, which then come ahead of the rest.
    extra = Counter(map(json.dumps, ours)) - Counter(map(json.dumps, theirs))
    return bool(extra) and all(is_unmatched(json.loads(row)) for row in extra) and all(
        row in ours for row in theirs if not is_unmatched(row)
    )


def explain(case: Json, theirs: Json, ours: Json) -> str | None:
    for their_step, our_step in zip_longest(theirs["steps"], ours["steps"], fillvalue=Json()):
        for node in case["nodes"]:
            rule, probe = rule_of(node), f"probe.{node['id']}"
            their_rows, our_rows = their_step.get(probe, []), our_step.get(probe, [])
            if rule and their_rows != our_rows:
                return rule if follows(rule, their_rows, our_rows) else None
        if their_step != our_step and case.get("compare") != "latest":
            return None
    return None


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

    rules = Counter[str | None]()
    with tempfile.TemporaryDirectory() as folder:
        probed = [Path(folder, f"{index}.json") for index in range(len(differing))]
        for path, file in zip(differing, probed, strict=True):
            file.write_text(json.dumps(with_probes(cases[path])))
        recorder = [str(Path(__file__).with_name("record")), "--print"]
        both = [run(command, probed, TIMEOUT_S) if probed else [] for command in (recorder, args.command)]
    for path, theirs, ours in zip(differing, *both, strict=True):
        rule = explain(cases[path], theirs, ours)
        rules[rule] += 1
        if rule is None:
            print(f"{path}: no rule explains the difference")
    print(f"{len(paths) - len(differing)}/{len(paths)} cases match")
    for rule, count in rules.most_common():
        print(f"{count} differ: {rule or 'unexplained'}")
    return 1 if rules[None] else 0


if __name__ == "__main__":
    sys.exit(main())
