"""Fails if a Markdown file has a broken link, or a C++ example that no source file contains."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def tracked(*patterns: str) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\0")
    return [Path(name) for name in names if Path(name).is_file()]


def squeezed(text: str) -> str:
    return re.sub(r"\s+", "", text)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(page: Path, code: str) -> Iterator[str]:
    text = page.read_text()
    for example in re.findall(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if squeezed(example) not in code:
            yield f"no source file has the example that starts: {example.splitlines()[0]}"
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", text, flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {path}#{anchor} leads nowhere"


def main() -> int:
    code = "\0".join(squeezed(source.read_text()) for source in tracked("*.cc", "*.h"))
    found = [f"{page}: {fault}" for page in tracked("*.md") for fault in faults(page, code)]
    print("\n".join(found), end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
