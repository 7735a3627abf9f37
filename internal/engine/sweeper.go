package engine

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/settings"
)

// The sweeper is the worker that removes expired rows. It starts when the database first has anything that expires.
//
// It sleeps until the oldest row is due, or until a commit adds a row that might be due sooner. It then takes turns with the
// other writers. Each of its turns is short, by the clock and not by rows, since a row may have any number of cascades, and
// after each it rests. Statements hide expired rows themselves, so nothing but space and speed depends on how soon it comes.
//
// A trigger or an index may call a program's functions, and only a DB knows those. So the sweeper works through a
// session of the DB that was last opened for writing, and waits if there is none.

const (
	// While others write, a turn lasts a share of the time that a commit takes, which they are used to waiting, but within
	// these bounds. The share is small, since a longer turn makes a longer commit. Otherwise it has the longest.
	shortestTurn, longestTurn = 150 * time.Microsecond, 2 * time.Millisecond
	turnsPerCommit            = 4
	// Beside long transactions such turns could never keep up. So a turn may also last as long as the wait for it, up to this bound.
	longestMatch = 100 * time.Millisecond
	// othersLinger is for how long after their last commit others count as writing.
	othersLinger = time.Second
	// sweepRest is how many times as long as a turn took the sweeper then leaves to others, if they are writing.
	sweepRest = 3
	// gathering is the least time between two looks once all is removed. Rows that fall due meanwhile share a commit.
	gathering = 50 * time.Millisecond
	// The wait before rows that could not be removed are tried again doubles between these bounds.
	firstRetry, lastRetry = time.Second, time.Minute

	never = math.MaxInt64
)

type sweeper struct {
	engine  *engine
	started sync.Once
	wanted  chan struct{} // signals a commit to a watched space, or a change of hosts
	gate    sweepGate

	mu    sync.Mutex
	hosts []host // the latest last

	// The rest belongs to its goroutine.
	host    host
	conn    *Conn
	version uint64 // of the schema that the jobs are for
	jobs    []*sweepJob
	// commitTakes is a running mean over its own commits.
	commitTakes time.Duration
	// othersAt is the timestamp of the latest commit by others, which it noticed at othersSeen.
	othersAt   uint64
	othersSeen time.Time
}

// A host is a DB that may write, with the functions that it has or that one of its sessions last registered.
type host struct {
	db        *DB
	functions *function.Set
}

// connect returns a session to sweep with.
func (h host) connect() *Conn {
	c := h.db.connect(true)
	c.settings = settings.Settings{Functions: h.functions, Compat: c.settings.Compat, RecursiveTriggers: c.settings.RecursiveTriggers}
	return c
}

// A sweepJob is a sweep with the times at which it is next to run.
type sweepJob struct {
	sweep
	stopWatching func()
	due          int64
	// retryAt, unless it is zero, is when the sweep starts again from the oldest row.
	retryAt    int64
	retryDelay time.Duration
}

func (s *sweeper) init(e *engine) {
	s.engine, s.wanted = e, make(chan struct{}, 1)
	s.gate.eased, s.gate.readers = make(chan struct{}, 1), map[catalog.Session]uint64{}
}

// serve offers a DB as the host.
func (s *sweeper) serve(db *DB, functions *function.Set) {
	s.setHosts(db, host{db, functions})
}

// leave takes that back.
func (s *sweeper) leave(db *DB) { s.setHosts(db, host{}) }

func (s *sweeper) setHosts(db *DB, h host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hosts = slices.DeleteFunc(s.hosts, func(other host) bool { return other.db == db })
	if h.db != nil && !db.config.ReadOnly && !db.closed.Load() {
		s.hosts = append(s.hosts, h)
	}
	signal(s.wanted)
}

func (s *sweeper) latestHost() host {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.hosts) == 0 {
		return host{}
	}
	return s.hosts[len(s.hosts)-1]
}

func (s *sweeper) start() { s.started.Do(func() { s.engine.workers.inBackground(s.work) }) }

const sweeping = "removing expired rows"

func (s *sweeper) work() {
	w := s.engine.workers
	defer w.store.Watch(catalog.SchemaKey(), s.wanted)()
	defer s.dropJobs()
	for w.closing.Err() == nil && !w.readOnly.Load() {
		if err := guard(s.round); err != nil {
			w.report(sweeping, err)
			w.sleep(retryDelay)
		}
	}
}

// round waits until something is due or has changed, and removes a batch of all that is due.
func (s *sweeper) round() error {
	e := s.engine
	select {
	case <-s.wanted: // the look below answers it
	default:
	}
	if err := e.workers.view(s.look); err != nil {
		return err
	}
	first, behind := int64(never), false
	for _, job := range s.jobs {
		first, behind = min(first, job.due), behind || job.more && job.due <= e.time.now()
	}
	if !behind && !e.workers.sleep(gathering) || !s.await(first) {
		return nil
	}
	for _, job := range s.jobs {
		if now := e.time.now(); job.due <= now {
			s.attend(job, now)
		}
	}
	return nil
}

// await reports whether the time has come, and false if there is something else to look at first.
func (s *sweeper) await(due int64) bool {
	var rings <-chan struct{}
	if due != never {
		var cancel func()
		rings, cancel = s.engine.time.alarm(due)
		defer cancel()
	}
	wanted := s.wanted
	if due <= s.engine.time.now() {
		wanted = nil // a stream of commits must not keep it looking
	}
	select {
	case <-rings:
		return true
	case <-wanted:
	case <-s.engine.workers.closing.Done():
	}
	return false
}

// look finds out when each job is next due.
func (s *sweeper) look(r kv.Reader, schema *catalog.Schema) error {
	if h := s.latestHost(); h != s.host || schema.Version != s.version {
		s.makeJobs(h, schema)
		signal(s.wanted) // for commits between r and the start of the watches
	}
	now := s.engine.time.now()
	for _, job := range s.jobs {
		due, found, err := job.nextDue(r, job.after)
		if err != nil {
			return err
		}
		if job.due = never; found {
			job.due = due
		}
		job.schedule(now)
	}
	return nil
}

// schedule sets the time of the next pass, once a pass that has left rows behind is at its end.
func (j *sweepJob) schedule(now int64) {
	switch {
	case j.due <= now && j.retryAt == 0:
	case !j.stuck:
		j.retryDelay = 0
	default:
		if j.retryAt == 0 {
			j.retryDelay = min(max(2*j.retryDelay, firstRetry), lastRetry)
			j.retryAt = now + j.retryDelay.Milliseconds()
		}
		j.due = min(j.due, j.retryAt)
	}
}

func (s *sweeper) makeJobs(h host, schema *catalog.Schema) {
	s.dropJobs()
	if s.host, s.version = h, schema.Version; h.db == nil {
		return
	}
	s.conn = h.connect()
	for _, p := range perishablesOf(schema) {
		s.jobs = append(s.jobs, &sweepJob{sweep: sweep{perishable: p}, stopWatching: s.engine.store.Watch(p.space.Prefix(), s.wanted)})
	}
}

func (s *sweeper) dropJobs() {
	for _, job := range s.jobs {
		job.stopWatching()
	}
	if s.conn != nil {
		s.engine.roster.remove(s.conn)
	}
	s.jobs, s.conn = nil, nil
}

// attend gives a job one turn, and rests.
func (s *sweeper) attend(job *sweepJob, now int64) {
	w := s.engine.workers
	if job.retryAt != 0 && job.retryAt <= now {
		job.after, job.stuck, job.retryAt = nil, false, 0
	}
	length, crowded := longestTurn, s.othersAreWriting()
	if crowded {
		length = min(max(s.commitTakes/turnsPerCommit, shortestTurn), longestTurn)
	}
	took, err := s.takeTurn(job, length)
	if !s.host.db.closed.Load() {
		w.report(sweeping, err)
	}
	s.commitTakes = (7*s.commitTakes + took.committing) / 8
	if isFatal(err) {
		w.sleep(retryDelay)
	} else if crowded || err != nil {
		w.sleep(sweepRest * max(took.holding-took.waiting, shortestTurn))
	}
}

func (s *sweeper) othersAreWriting() bool {
	if at := s.engine.commits.latestNotBy(s.conn.owner); at != s.othersAt {
		s.othersAt, s.othersSeen = at, time.Now()
	}
	return time.Since(s.othersSeen) < othersLinger
}

// turnTimes are how long the parts of one of the sweeper's transactions took.
type turnTimes struct{ waiting, holding, committing time.Duration }

// begin gives the sweeper's connection a transaction, and shuts the gate.
func (s *sweeper) begin(ctx context.Context) error {
	for {
		if err := s.conn.beginUnconfirmed(ctx); err != nil || s.gate.shut(&s.engine.commits) {
			return err
		}
		if err := s.conn.rollback(); err != nil {
			return err
		}
		select {
		case <-s.gate.eased:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeTurn removes one batch, in about so long.
func (s *sweeper) takeTurn(job *sweepJob, length time.Duration) (took turnTimes, err error) {
	c, ctx, asked := s.conn, s.engine.workers.closing, time.Now()
	defer c.leave(c.enter(errandOf("-- "+sweeping, false)))
	defer c.rollBackOnPanic(&err)
	if err := s.begin(ctx); err != nil {
		return took, err
	}
	defer s.gate.open()
	began := time.Now()
	c.tx.lone, took.waiting = true, began.Sub(asked)
	if c.tx.writer.Epoch() != s.version { // the next look makes new jobs
		return took, c.rollback()
	}
	err = job.step(ctx, c, began.Add(max(length, min(took.waiting, longestMatch))))
	took.holding = time.Since(began)
	if isFatal(err) {
		return took, errors.Join(err, c.rollback())
	} else if err != nil {
		// The row stays, so only the stored time keeps it from coming back after a restart.
		if stampErr := s.engine.stampCommit(c.tx); stampErr != nil {
			return took, errors.Join(stampErr, c.rollback())
		}
	}
	if commitErr := c.end(true); commitErr != nil { // the step has verified the foreign keys
		err = commitErr
	}
	took.committing = time.Since(began) - took.holding
	return took, err
}
