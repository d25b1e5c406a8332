#!/usr/bin/env python3
"""Times the compiler on ten_operators_test.cc, and fails if a wrong type in it gives a long error."""

import json
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = "//testdriver/topology:ten_operators_test"
SOURCE = "testdriver/topology/ten_operators_test.cc"
# Without GCC's quotations of the source, which repeat the whole chain of calls up to the mistake.
MOST_LINES = 30
QUOTATION = re.compile(r"^[ \d]+\|", re.MULTILINE)

# Each replaces one piece of the source.
MISTAKES = {
    "a parameter of the wrong type": ("Filter([](int64_t cents) { return cents > 0", "Filter([](string s) { return s.empty()"),
    "a predicate that returns text": ("return cents > 0", "return std::to_string(cents)"),
    "a table with other keys": ('Table<string, string>("regions")', 'Table<int64_t, string>("regions")'),
    "a left join that takes no optional": (".Join(regions", ".LeftJoin(regions"),
    "a Map that returns no pair": ("return payment;", "return payment.second;"),
    "a reducer that truncates": ("return sum + cents;", "return sum + cents * 1.5;"),
    "a mapper that returns nothing": ("return static_cast<double>(cents) / 100;", "(void)cents;"),
    "a FlatMapValues that returns no range": (".MapValues(", ".FlatMapValues("),
}


def bazel(*arguments: str) -> str:
    return subprocess.run([ROOT / "bazelw", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


class Compiler:
    """Bazel's own command for SOURCE, run on other text."""

    def __init__(self) -> None:
        bazel("build", TARGET)
        [action] = json.loads(bazel("aquery", "--output=jsonproto", f"mnemonic(CppCompile, {TARGET})"))["actions"]
        self.command: list[str] = action["arguments"]
        self.directory = bazel("info", "execution_root").strip()

    def run(self, text: str, *options: str) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "test.cc")
            source.write_text(text)
            command = list(self.command)
            for flag, path in (("-c", source), ("-o", Path(folder, "test.o")), ("-MF", Path(folder, "test.d"))):
                command[command.index(flag) + 1] = str(path)
            return subprocess.run([*command, *options], cwd=self.directory, check=False, capture_output=True, text=True)

    def cpu_seconds(self, text: str, *options: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.run(text, *options).check_returncode()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    compiler, text = Compiler(), (ROOT / SOURCE).read_text()
    for level in ("-O0", "-O2"):
        print(f"at {level}: {compiler.cpu_seconds(text, level):.1f} CPU-seconds")
    short = True
    for name, (right, wrong) in MISTAKES.items():
        complaint = compiler.run(text.replace(right, wrong), "-fsyntax-only").stderr
        errors, lines = complaint.count(" error: "), complaint.count("\n")
        quoted = len(QUOTATION.findall(complaint))
        print(f"{name}: {errors} error, {lines} lines, of which {quoted} quote the source")
        if errors != 1 or lines - quoted > MOST_LINES:
            print(complaint, file=sys.stderr)
            short = False
    return 0 if short else 1


if __name__ == "__main__":
    sys.exit(main())
