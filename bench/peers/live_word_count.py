#!/usr/bin/env python3
"""Time a live word count against a fresh broker and check its final counts.

usage: live_word_count.py HOST:PORT LINES [KEY=VALUE...] -- COMMAND...

COMMAND gets the path of a properties file as its last argument, and must be the
application's own process (no launcher that forks). Needs confluent-kafka.
"""
import collections
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition  # type: ignore[import-not-found, unused-ignore]
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[import-not-found, unused-ignore]
from lines import zipf_lines
from process_usage import cpu_seconds, peak_mib

INPUT, OUTPUT, PARTITIONS = "streams-plaintext-input", "streams-wordcount-output", 4


def create_topics(broker: str, topics: list[str]) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    for created in admin.create_topics([NewTopic(topic, PARTITIONS) for topic in topics]).values():
        created.result()


def fill_input(broker: str, lines: int) -> collections.Counter[str]:
    create_topics(broker, [INPUT, OUTPUT])
    counts = collections.Counter[str]()
    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True,
                         "queue.buffering.max.messages": lines})
    for number, line in enumerate(zipf_lines(lines)):
        counts.update(line)
        producer.produce(INPUT, " ".join(line), partition=number % PARTITIONS)
    producer.flush()
    return counts


def output_reader(broker: str) -> Consumer:
    return Consumer({"bootstrap.servers": broker, "group.id": "unused", "enable.auto.commit": False,
                     "fetch.queue.backoff.ms": 10})


def await_records(broker: str, records: int, app: subprocess.Popen[bytes]) -> None:
    """Waits on end offsets, which costs the machine far less than reading the output."""
    reader, deadline = output_reader(broker), time.monotonic() + 600
    while sum(reader.get_watermark_offsets(TopicPartition(OUTPUT, p))[1] for p in range(PARTITIONS)) < records:
        if app.poll() is not None or time.monotonic() > deadline:
            sys.exit("the application did not write one count per word")
        time.sleep(0.05)


def read_counts(broker: str, records: int) -> dict[str, int]:
    reader, counts = output_reader(broker), dict[str, int]()
    reader.assign([TopicPartition(OUTPUT, p, 0) for p in range(PARTITIONS)])
    while records > 0 and (batch := reader.consume(min(records, 50_000), 20)):
        records -= len(batch)
        counts.update((m.key().decode(), int.from_bytes(m.value(), "big")) for m in batch)
    return counts


def main() -> None:
    split = sys.argv.index("--")
    broker, lines, *settings = sys.argv[1:split]
    expected = fill_input(broker, int(lines))
    words = expected.total()
    with tempfile.TemporaryDirectory() as folder:
        properties = Path(folder, "app.properties")
        properties.write_text("\n".join([f"bootstrap.servers={broker}", f"state.dir={folder}", *settings]) + "\n")
        start = time.monotonic()
        app = subprocess.Popen([*sys.argv[split + 1:], str(properties)], stdout=sys.stderr)
        try:
            await_records(broker, words, app)
            wall = time.monotonic() - start
            cpu, peak = cpu_seconds(app.pid), peak_mib(app.pid)
            right = read_counts(broker, words) == expected
        finally:
            app.kill()
            app.wait()
    if not right:
        sys.exit("wrong final counts")
    print(f"words/s {words / wall:.0f} words/cpu-s {words / cpu:.0f} peak-MiB {peak:.0f}")


if __name__ == "__main__":
    main()
