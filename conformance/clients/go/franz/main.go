// franz-go. judge.cc defines the tasks.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func client(options ...kgo.Opt) *kgo.Client {
	seeds := kgo.SeedBrokers(strings.Split(os.Args[2], ",")...)
	c, err := kgo.NewClient(append(options, seeds, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(err)
	return c
}

func sendTen(c *kgo.Client, topic string, first int) {
	var records []*kgo.Record
	for value := first; value < first+10; value++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(value % 3), Value: []byte(strconv.Itoa(value))})
	}
	check(c.ProduceSync(ctx, records...).FirstErr())
}

func produce() {
	c := client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for first := 0; first < 60; first += 10 {
		sendTen(c, "plain", first)
	}
}

// It commits offsets in a transaction only for what it has consumed itself.
func transact() {
	c := client(kgo.TransactionalID("writer"))
	for _, first := range []int{0, 10, 20, 100, 30, 40, 50} {
		check(c.BeginTransaction())
		sendTen(c, "atomic", first)
		check(c.EndTransaction(ctx, first < 100))
	}
}

func consume() {
	c := client(kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("plain", "atomic"), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer c.Close()
	for seen := map[string]bool{}; len(seen) < 120; {
		for _, record := range c.PollRecords(ctx, 10).Records() {
			line := record.Topic + ":" + string(record.Value)
			seen[line] = true
			fmt.Println(line)
		}
		check(c.CommitUncommittedOffsets(ctx))
	}
}

func main() {
	map[string]func(){"produce": produce, "transact": transact, "consume": consume}[os.Args[1]]()
}
