//go:build linux

package clusterfaults

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/etcd"
)

// ordersVariable turns the test's binary into a node's program.
const ordersVariable = "SETT_TEST_NODE"

type orders struct {
	DSN  string
	Key  []byte
	Seed uint64
	Life int // numbers the processes of a round
}

func (o orders) options() []sett.Option {
	if o.Key == nil {
		return nil
	}
	return []sett.Option{sett.WithKey(o.Key)}
}

// A program takes these commands on its input, one to a line, and replies to each. At the end of its input it closes the database.
const (
	askPrimary = "primary" // the reply is the primary's address, or empty
	askToRest  = "rest"    // the clients stop
	askToRead  = "read"    // the node reads, and so catches up
)

// A line is what a program prints: one of these.
type line struct {
	Operation *operation `json:",omitempty"`
	Reply     *string    `json:",omitempty"`
	Complaint string     `json:",omitempty"`
}

func TestMain(m *testing.M) {
	if text := os.Getenv(ordersVariable); text != "" {
		p := program{output: json.NewEncoder(os.Stdout)}
		if err := p.run(text); err != nil {
			p.print(line{Complaint: err.Error()})
			os.Exit(1)
		}
		return
	}
	m.Run()
}

type program struct {
	orders
	db         *sett.DB
	operations atomic.Int64

	printing sync.Mutex
	output   *json.Encoder
}

func (p *program) print(l line) {
	p.printing.Lock()
	defer p.printing.Unlock()
	mustDo(p.output.Encode(l))
}

// complaints takes what Sett logs as an error. Most of that passes, as when a deposed primary finds the archive
// ahead of it. But no fault here is a reason for a node to stop for good, and the round need not wait to see that it has.
type complaints struct{ *program }

func (c complaints) Write(record []byte) (int, error) {
	if bytes.Contains(record, []byte("the node has stopped")) {
		c.print(line{Complaint: string(record)})
	}
	return len(record), nil
}

// now reads a clock that all processes share.
func now() int64 {
	var moment unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &moment) // Linux always has it
	return moment.Nano()
}

func (p *program) run(text string) (err error) {
	if err := json.Unmarshal([]byte(text), &p.orders); err != nil {
		return err
	}
	logger := sett.WithLogger(slog.New(slog.NewMultiHandler(
		slog.NewTextHandler(os.Stderr, nil), slog.NewTextHandler(complaints{p}, &slog.HandlerOptions{Level: slog.LevelError}))))
	if err := persist(func() (err error) { p.db, err = sett.Open(p.DSN, append(p.options(), logger)...); return err }); err != nil {
		return fmt.Errorf("opening: %w", err)
	}
	working, rest := context.WithCancel(context.Background())
	defer rest()
	var clients sync.WaitGroup
	for i, client := range clientsOfANode {
		clients.Go(func() { p.serve(working, i, client) })
	}
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		var reply string
		switch commands.Text() {
		case askPrimary:
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			_ = p.db.QueryRow(ctx, "SELECT address FROM sett_nodes WHERE role = 'primary'").Scan(&reply) // the test asks again
			cancel()
		case askToRest:
			rest()
			clients.Wait()
		case askToRead:
			if err := persist(func() error { return p.db.QueryRow(context.Background(), getCounter, 0).Scan(new(int)) }); err != nil {
				return err
			}
		}
		p.print(line{Reply: &reply})
	}
	rest()
	clients.Wait()
	return p.db.Close()
}

// persist outlasts a cluster that is out of reach. The test gives up on a program that never gets through.
func persist(try func() error) error {
	for {
		if err := try(); !errors.Is(err, sett.ErrUnavailable) {
			return err
		}
	}
}

// A client picks among some actions. One with a timeout goes on asking while others are stuck, and so meets more of a fault.
type client struct {
	actions []action
	timeout time.Duration
}

var clientsOfANode = []client{
	{actions: []action{increment, increment, combine, combine, put, inspect, collide}},
	{actions: []action{increment, combine, put, inspect, collide}, timeout: 300 * time.Millisecond},
	{actions: []action{ack}},
	{actions: []action{peek, look}},
	{actions: []action{peek, look}, timeout: 100 * time.Millisecond},
}

const (
	longestThought = 60 * time.Millisecond // between a client's operations
	rewriteOneIn   = 10                    // of a client's increments
	// jobLease is so short that many a job is claimed again before it is acknowledged, and two nodes race for it.
	jobLease = 40 * time.Millisecond
)

func (p *program) serve(working context.Context, number int, c client) {
	number += p.Life * len(clientsOfANode)
	random := rand.New(rand.NewPCG(p.Seed, uint64(number)))
	think := func() { time.Sleep(time.Duration(random.Int64N(int64(longestThought)))) }
	for ; working.Err() == nil; think() {
		op := operation{ID: int64(p.Life)<<32 + p.operations.Add(1), Client: number, Action: c.actions[random.IntN(len(c.actions))], K: random.IntN(2)}
		var claim sett.Claim
		switch op.Action {
		case increment:
			if random.IntN(rewriteOneIn) == 0 {
				op.Action, op.K = rewrite, rewrites
			}
		case put:
			op.K, op.Job = puts, fmt.Sprint("job ", op.ID)
		case ack:
			var err error
			if claim, err = p.db.Queue(queue).Claim(working, jobLease); err != nil {
				if _, allowed := outcomeOf(err, true); !allowed && working.Err() == nil {
					p.print(line{Complaint: fmt.Sprint("claiming: ", err)})
				}
				continue
			}
			op.K, op.Job = acks, string(claim.Payload())
			think()
		}
		p.perform(op, c.timeout, claim)
	}
}

func (p *program) perform(op operation, timeout time.Duration, claim sett.Claim) {
	ctx := context.Background()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	op.Began, op.Outcome = now(), inDoubt
	p.print(line{Operation: &op})
	err := op.run(ctx, p.db, claim)
	op.Ended = now()
	var allowed bool
	if op.Outcome, allowed = outcomeOf(err, op.Action.writes()); err != nil {
		op.Error = err.Error()
	}
	if p.print(line{Operation: &op}); !allowed {
		p.print(line{Complaint: fmt.Sprintf("%s: %v", op.Action, err)})
	}
}
