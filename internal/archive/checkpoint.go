package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

const (
	// smallestLog is the least log that is worth a checkpoint, however small the database.
	smallestLog = 1 << 20
	// A history that has manyCheckpoints gets at most checkpointsPerKeep more in the time that they are
	// kept. Otherwise a small, busy database would make one a second, and every survey would list them all.
	manyCheckpoints    = 100
	checkpointsPerKeep = 800
	// snapshotLife is how long a snapshot is held for further tries. It keeps the store from freeing space.
	snapshotLife = time.Minute
)

// checkpointing is the sender's state for checkpoints. A snapshot is taken, the segments are sent up to
// its position, and only then is it uploaded, beside the later segments. So no checkpoint is ahead of its history's log.
type checkpointing struct {
	last        checkpoint // the history's newest, or zero
	checkpoints int        // in the history

	snapshot      *snapshot
	upload        *job[int64] // of the snapshot; it returns the size
	failures      int
	retryAt       time.Time
	checkpointErr error
}

// A snapshot is a checkpoint to be. It gets its name when its upload first starts.
type snapshot struct {
	checkpoint
	state kv.Snapshot
	taken time.Time
}

// A job runs beside the Keeper's loop. Its result may be read once done is closed.
type job[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	result T
	err    error
}

func startJob[T any](ctx context.Context, wake chan<- struct{}, work func(context.Context) (T, error)) *job[T] {
	ctx, cancel := context.WithCancel(ctx)
	j := &job[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer signal(wake)
		defer close(j.done)
		defer cancel()
		j.result, j.err = work(ctx)
	}()
	return j
}

func (j *job[T]) ended() bool {
	if j == nil {
		return false
	}
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job[T]) stop() {
	if j != nil {
		j.cancel()
		<-j.done
	}
}

func (s *sender) learnCheckpoints(listed []checkpoint) {
	if s.last, s.checkpoints = (checkpoint{}), len(listed); len(listed) > 0 {
		s.last = listed[len(listed)-1]
	}
}

func (s *sender) takeSnapshot() error {
	s.dropCheckpoint()
	state, at, err := s.log.Checkpoint()
	if err == nil {
		s.snapshot = &snapshot{checkpoint{at: at}, state, s.opts.Clock.Now()}
	}
	return err
}

func (s *sender) dropCheckpoint() {
	s.upload.stop()
	if s.snapshot != nil {
		s.snapshot.state.Close()
	}
	s.snapshot, s.upload = nil, nil
}

func (s *sender) expireSnapshot() {
	if s.snapshot != nil && s.upload == nil && s.opts.Clock.Now().Sub(s.snapshot.taken) > snapshotLife {
		s.dropCheckpoint()
	}
}

func (s *sender) checkpointDue() bool {
	if s.checkpoints == 0 {
		return true
	}
	age := s.opts.Clock.Now().Sub(timeOf(s.last.at.Time))
	outgrown := s.writing.head.logBytes-s.last.logBytes > max(s.last.Size, smallestLog)
	// Without the rule about age, a quiet database's deleted rows would never leave the archive.
	return !s.finishing && s.writing.head.to.commit.Number > s.last.at.Number &&
		(age > s.opts.Keep || outgrown && (s.checkpoints < manyCheckpoints || age > s.opts.Keep/checkpointsPerKeep))
}

func (s *sender) tendCheckpoint(ctx context.Context) error {
	if err := s.collectUpload(ctx); err != nil {
		return err
	}
	if s.snapshot == nil && s.checkpointDue() {
		if s.checkpointErr = s.takeSnapshot(); s.checkpointErr == nil {
			s.snapshot.segment = s.writing.head.number + 1
		}
	}
	s.startUpload(ctx)
	return nil
}

func (s *sender) startUpload(ctx context.Context) {
	c, w := s.snapshot, s.writing
	if c == nil || s.upload != nil || w.head.to.commit.Number < c.at.Number || s.opts.Clock.Now().Before(s.retryAt) {
		return
	}
	if c.Name == "" {
		c.logBytes = w.head.logBytes
		c.Name = w.checkpointName(c.checkpoint)
	}
	s.upload = startJob(ctx, s.wake, func(ctx context.Context) (int64, error) {
		size, err := s.archive.stream(ctx, c.Name, func(ctx context.Context, to io.Writer) (err error) {
			defer sqlerr.Catch(&err)
			return s.archive.envelope(w.database, c.Name).Write(ctx, c.state, to)
		})
		if errors.Is(err, fs.ErrExist) { // an earlier try has landed, and the next survey learns its size
			return size, nil
		}
		return size, err
	})
}

// collectUpload takes in an upload that has ended, and publishes the history if that now has its first checkpoint.
// A failed upload is no error of the step, since segments must go on meanwhile.
func (s *sender) collectUpload(ctx context.Context) error {
	if upload := s.upload; upload.ended() {
		if s.upload, s.checkpointErr = nil, upload.err; upload.err != nil {
			s.failures++
			// Each try may read the whole database, so the pauses grow longer than those of segments.
			s.retryAt = s.opts.Clock.Now().Add(s.opts.Interval / 16 << min(s.failures-1, 10))
			return nil //nolint:nilerr // the status reports it
		}
		s.last, s.failures = s.snapshot.checkpoint, 0
		s.last.Size = upload.result
		s.checkpoints++
		s.dropCheckpoint()
	}
	if !s.writing.published && s.checkpoints > 0 {
		return s.publish(ctx)
	}
	return nil
}
