"""librdkafka, through confluent-kafka. The first argument is the group protocol."""

import sys

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from tasks import TENS, TOPICS, Seen, run


def produce(servers: str) -> None:
    producer = Producer({"bootstrap.servers": servers, "enable.idempotence": True, "compression.type": "snappy"})
    for ten in TENS:
        for value in ten:
            producer.produce("plain", str(value), partition=value % 3)
        producer.flush()


def transact(servers: str) -> None:
    producer = Producer({"bootstrap.servers": servers, "transactional.id": "writer"})
    copier = Consumer({"bootstrap.servers": servers, "group.id": "copier"}).consumer_group_metadata()
    producer.init_transactions()
    for ten in TENS:
        producer.begin_transaction()
        for value in ten:
            producer.produce("atomic", str(value), partition=value % 3)
        producer.send_offsets_to_transaction([TopicPartition("plain", 0, ten.stop)], copier)
        producer.commit_transaction()
        if ten.start == 20:
            producer.begin_transaction()
            producer.produce("atomic", "aborted")
            producer.flush()
            producer.abort_transaction()


def consume(servers: str) -> None:
    consumer = Consumer({"bootstrap.servers": servers, "group.id": "readers", "group.protocol": sys.argv[1],
                         "auto.offset.reset": "earliest", "enable.auto.commit": False})
    consumer.subscribe(TOPICS)
    seen, uncommitted = Seen(), False
    while uncommitted or not seen:
        for message in consumer.consume(10, 1):
            seen.add(message.topic(), message.value())
            uncommitted = True
        try:
            if uncommitted:
                consumer.commit(asynchronous=False)
            uncommitted = False
        except KafkaException as error:
            print(error, file=sys.stderr)
    consumer.close()


run(produce, transact, consume)
