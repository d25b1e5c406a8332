import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's own client. The first argument is the group protocol; judge.cc defines the tasks. */
public class WithJava {
  public static void main(String[] arguments) {
    switch (arguments[1]) {
      case "produce" -> produce(arguments[2]);
      case "transact" -> transact(arguments[2]);
      default -> consume(arguments[2], arguments[0]);
    }
  }

  static KafkaProducer<String, String> producer(String servers, String key, String value) {
    Map<String, Object> config = Map.of("bootstrap.servers", servers, key, value);
    return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
  }

  static void sendTen(KafkaProducer<String, String> producer, String topic, int first) {
    for (int value = first; value < first + 10; value++) {
      producer.send(new ProducerRecord<>(topic, value % 3, null, String.valueOf(value)));
    }
    producer.flush();
  }

  static void produce(String servers) {
    try (var producer = producer(servers, "compression.type", "snappy")) {
      for (int first = 0; first < 60; first += 10) sendTen(producer, "plain", first);
    }
  }

  @SuppressWarnings("removal")
  static void transact(String servers) {
    try (var producer = producer(servers, "transactional.id", "writer")) {
      producer.initTransactions();
      for (int first = 0; first < 60; first += 10) {
        producer.beginTransaction();
        sendTen(producer, "atomic", first);
        producer.sendOffsetsToTransaction(
            Map.of(new TopicPartition("plain", 0), new OffsetAndMetadata(first + 10)),
            new ConsumerGroupMetadata("copier"));
        producer.commitTransaction();
        if (first != 20) continue;
        producer.beginTransaction();
        sendTen(producer, "atomic", 100);
        producer.abortTransaction();
      }
    }
  }

  static void consume(String servers, String protocol) {
    Map<String, Object> config =
        Map.of(
            "bootstrap.servers", servers,
            "group.id", "readers",
            "group.protocol", protocol,
            "auto.offset.reset", "earliest",
            "enable.auto.commit", false,
            "isolation.level", "read_committed",
            "max.poll.records", 10);
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of("plain", "atomic"));
      var seen = new HashSet<String>();
      while (seen.size() < 120) {
        var records = consumer.poll(Duration.ofSeconds(1));
        records.forEach(record -> seen.add(record.topic() + ":" + record.value()));
        if (!records.isEmpty()) consumer.commitSync();
      }
      seen.forEach(System.out::println);
    }
  }
}
