"""kafka-python."""

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from tasks import TENS, TOPICS, Seen, run


def produce(servers: str) -> None:
    producer = KafkaProducer(bootstrap_servers=servers, enable_idempotence=True, compression_type="gzip")
    for ten in TENS:
        for sent in [producer.send("plain", str(value).encode(), partition=value % 3) for value in ten]:
            sent.get()
    producer.close()


def transact(servers: str) -> None:
    producer = KafkaProducer(bootstrap_servers=servers, transactional_id="writer")
    producer.init_transactions()
    for ten in TENS:
        producer.begin_transaction()
        for value in ten:
            producer.send("atomic", str(value).encode(), partition=value % 3)
        offsets = {TopicPartition("plain", 0): OffsetAndMetadata(ten.stop, "", -1)}
        producer.send_offsets_to_transaction(offsets, "copier")
        producer.commit_transaction()
        if ten.start == 20:
            producer.begin_transaction()
            producer.send("atomic", b"aborted").get()
            producer.abort_transaction()
    producer.close()


def consume(servers: str) -> None:
    consumer = KafkaConsumer(*TOPICS, bootstrap_servers=servers, group_id="readers", auto_offset_reset="earliest",
                             enable_auto_commit=False, isolation_level="read_committed")
    seen = Seen()
    while not seen:
        for records in consumer.poll(1000, max_records=10).values():
            for record in records:
                seen.add(record.topic, record.value)
            consumer.commit()
    consumer.close()


run(produce, transact, consume)
