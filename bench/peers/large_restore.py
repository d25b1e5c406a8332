#!/usr/bin/env python3
"""Fill the word count's changelog on a fresh broker, and measure the application as it restores it.

usage: large_restore.py HOST:PORT MEGABYTES COMMAND...

COMMAND is as for live_word_count.py. Needs confluent-kafka.
"""
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import Producer  # type: ignore[import-not-found, unused-ignore]
from live_word_count import INPUT, OUTPUT, PARTITIONS, create_topics
from process_usage import cpu_seconds, peak_mib

CHANGELOG = "streams-wordcount-counts-changelog"
ROW_BYTES = 500


def fill_changelog(broker: str, rows: int) -> None:
    create_topics(broker, [INPUT, OUTPUT, CHANGELOG])
    producer, chance = Producer({"bootstrap.servers": broker}), random.Random(1)
    for row in range(rows):
        word = chance.randbytes((ROW_BYTES - 8) // 2).hex()
        producer.produce(CHANGELOG, key=word, value=(1).to_bytes(8, "big"), partition=row % PARTITIONS)
        if row % 50_000 == 0:
            producer.flush()
    producer.flush()


def main() -> None:
    broker, megabytes, *command = sys.argv[1:]
    rows = int(megabytes) * 1_000_000 // ROW_BYTES
    fill_changelog(broker, rows)
    with tempfile.TemporaryDirectory() as folder:
        properties = Path(folder, "app.properties")
        properties.write_text(f"bootstrap.servers={broker}\nstate.dir={folder}\n")
        start, restored = time.monotonic(), 0
        app = subprocess.Popen([*command, str(properties)], stderr=subprocess.PIPE, text=True)
        try:
            for line in app.stderr or []:
                if "restored " in line:
                    restored += int(line.split("restored ")[1].split()[0])
                if "REBALANCING -> RUNNING" in line:
                    break
            if restored != rows:
                sys.exit(f"the application restored {restored} of {rows} rows")
            print(f"seconds {time.monotonic() - start:.1f} cpu-s {cpu_seconds(app.pid):.1f} peak-MiB {peak_mib(app.pid):.0f}")
        finally:
            app.kill()
            app.wait()


if __name__ == "__main__":
    main()
