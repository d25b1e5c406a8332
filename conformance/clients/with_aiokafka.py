"""aiokafka."""

import asyncio
import contextlib

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from tasks import TENS, TOPICS, Seen, run


async def produce(servers: str) -> None:
    async with AIOKafkaProducer(bootstrap_servers=servers, enable_idempotence=True) as producer:
        for ten in TENS:
            sent = [await producer.send("plain", str(value).encode(), partition=value % 3) for value in ten]
            await asyncio.gather(*sent)


async def transact(servers: str) -> None:
    async with AIOKafkaProducer(bootstrap_servers=servers, transactional_id="writer") as producer:
        for ten in TENS:
            async with producer.transaction():
                for value in ten:
                    await producer.send("atomic", str(value).encode(), partition=value % 3)
                await producer.send_offsets_to_transaction({TopicPartition("plain", 0): ten.stop}, "copier")
            if ten.start == 20:
                await producer.begin_transaction()
                await producer.send_and_wait("atomic", b"aborted")
                await producer.abort_transaction()


async def consume(servers: str) -> None:
    async with AIOKafkaConsumer(*TOPICS, bootstrap_servers=servers, group_id="readers", auto_offset_reset="earliest",
                                enable_auto_commit=False, isolation_level="read_committed") as consumer:
        seen = Seen()
        while not seen:
            for records in (await consumer.getmany(timeout_ms=1000, max_records=10)).values():
                for record in records:
                    seen.add(record.topic, record.value)
                await consumer.commit()


# Its consumer's stop() raises this if a fetch is backing off from the dead broker.
with contextlib.suppress(asyncio.CancelledError):
    asyncio.run(run(produce, transact, consume))
