// sarama. judge.cc defines the tasks.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/IBM/sarama"
)

var servers = strings.Split(os.Args[2], ",")

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Its default of three quick retries does not outlast a broker's session.
func config() *sarama.Config {
	c := sarama.NewConfig()
	c.Version = sarama.MaxVersion
	c.Net.MaxOpenRequests = 1
	c.Producer.Idempotent = true
	c.Producer.RequiredAcks = sarama.WaitForAll
	c.Producer.Return.Successes = true
	c.Producer.Partitioner = sarama.NewManualPartitioner
	c.Producer.Retry.Max = 200
	c.Producer.Transaction.Retry.Max = 200
	c.Consumer.Offsets.Initial = sarama.OffsetOldest
	c.Consumer.IsolationLevel = sarama.ReadCommitted
	return c
}

func producer(transactionalID string) sarama.SyncProducer {
	c := config()
	c.Producer.Transaction.ID = transactionalID
	p, err := sarama.NewSyncProducer(servers, c)
	check(err)
	return p
}

func sendTen(p sarama.SyncProducer, topic string, first int) {
	for value := first; value < first+10; value++ {
		_, _, err := p.SendMessage(&sarama.ProducerMessage{
			Topic: topic, Partition: int32(value % 3), Value: sarama.StringEncoder(strconv.Itoa(value))})
		check(err)
	}
}

func produce() {
	p := producer("")
	for first := 0; first < 60; first += 10 {
		sendTen(p, "plain", first)
	}
}

func transact() {
	p := producer("writer")
	for _, first := range []int{0, 10, 20, 100, 30, 40, 50} {
		check(p.BeginTxn())
		sendTen(p, "atomic", first)
		if first == 100 {
			check(p.AbortTxn())
			continue
		}
		offsets := map[string][]*sarama.PartitionOffsetMetadata{"plain": {{Offset: int64(first + 10), LeaderEpoch: -1}}}
		check(p.AddOffsetsToTxn(offsets, "copier"))
		check(p.CommitTxn())
	}
}

type reader struct {
	sync.Mutex
	seen map[string]bool
	stop context.CancelFunc
}

func (*reader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*reader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (r *reader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r.Lock()
		line := message.Topic + ":" + string(message.Value)
		fmt.Println(line)
		session.MarkMessage(message, "")
		session.Commit()
		if r.seen[line] = true; len(r.seen) == 120 {
			r.stop()
		}
		r.Unlock()
	}
	return nil
}

func consume() {
	group, err := sarama.NewConsumerGroup(servers, "readers", config())
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	for r := (&reader{seen: map[string]bool{}, stop: stop}); ctx.Err() == nil; {
		if err := group.Consume(ctx, []string{"plain", "atomic"}, r); err != nil {
			log.Print(err)
		}
	}
	check(group.Close())
}

func main() {
	map[string]func(){"produce": produce, "transact": transact, "consume": consume}[os.Args[1]]()
}
