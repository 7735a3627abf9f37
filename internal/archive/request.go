package archive

// This file puts a time limit and retries around each request to the bucket.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
)

const (
	// slowestUpload, in bytes a second, is what a request's time limit allows for.
	slowestUpload = 64 << 10
	// longPatience multiplies the patience with a step that moves much: a part of a checkpoint, or a page of deletions.
	longPatience = 30
)

var errStalled = errors.New("no answer came in time")

// retry calls try until it gives an answer that waiting would not change.
func (a *Archive) retry(ctx context.Context, try func() error) error {
	for tries, pause := 1, a.pause; ; tries, pause = tries+1, 2*pause {
		err := try()
		if err == nil || tries >= a.tries || slices.ContainsFunc(finalAnswers, func(final error) bool { return errors.Is(err, final) }) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

var finalAnswers = []error{fs.ErrExist, fs.ErrNotExist, bucket.ErrRefused, bucket.ErrNoFolder}

// A watchdog ends a request's context when its timer runs out.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func watch(ctx context.Context, limit time.Duration) watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return watchdog{ctx, cancel, time.AfterFunc(limit, func() { cancel(errStalled) })}
}

// end returns the request's error, or the reason why it was cancelled.
func (w watchdog) end(err error) error {
	w.timer.Stop()
	defer w.cancel(nil)
	if err != nil && errors.Is(context.Cause(w.ctx), errStalled) {
		return errStalled
	}
	return err
}

func (a *Archive) request(ctx context.Context, what string, limit time.Duration, send func(context.Context) error) error {
	err := a.retry(ctx, func() error {
		w := watch(ctx, limit)
		return w.end(send(w.ctx))
	})
	if err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	return nil
}

func (a *Archive) create(ctx context.Context, name string, data []byte) error {
	limit := a.patience + time.Duration(len(data)/slowestUpload)*time.Second
	return a.request(ctx, "write "+name, limit, func(ctx context.Context) error {
		return a.bucket.Create(ctx, name, bytes.NewReader(data), int64(len(data)))
	})
}

// stream creates an object of what write writes, in one try, and returns its size.
func (a *Archive) stream(ctx context.Context, name string, write func(context.Context, io.Writer) error) (size int64, err error) {
	w := watch(ctx, longPatience*a.patience)
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_ = to.CloseWithError(write(w.ctx, writerFunc(func(p []byte) (int, error) {
			w.timer.Reset(longPatience * a.patience)
			size += int64(len(p))
			return to.Write(p)
		})))
	}()
	err = a.bucket.Create(w.ctx, name, from, -1)
	_ = from.Close()
	<-written
	if err = w.end(err); err != nil {
		err = fmt.Errorf("cannot write %s: %w", name, err)
	}
	return size, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (a *Archive) page(ctx context.Context, prefix, after string, limit int) (page []bucket.Object, err error) {
	err = a.request(ctx, "list its objects", a.patience, func(ctx context.Context) error {
		page, err = a.bucket.List(ctx, prefix, after, limit)
		return err
	})
	return page, err
}

// list asks for each page only when it is needed.
func (a *Archive) list(ctx context.Context, prefix, after string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		for {
			page, err := a.page(ctx, prefix, after, bucket.MaxPage)
			if err != nil {
				yield(bucket.Object{}, err)
				return
			}
			for _, object := range page {
				if after = object.Name; !yield(object, nil) {
					return
				}
			}
			if len(page) < bucket.MaxPage {
				return
			}
		}
	}
}

func (a *Archive) delete(ctx context.Context, names []string) error {
	for page := range slices.Chunk(names, bucket.MaxPage) {
		err := a.request(ctx, "delete "+page[0], longPatience*a.patience, func(ctx context.Context) error { return a.bucket.Delete(ctx, page) })
		if err != nil {
			return err
		}
	}
	return nil
}

// A download reads an object, and goes on where it was if the connection breaks.
type download struct {
	archive *Archive
	ctx     context.Context
	name    string
	offset  int64
	body    io.ReadCloser // or nil
	watch   watchdog
	failure error
}

func (a *Archive) download(ctx context.Context, name string) *download {
	return &download{archive: a, ctx: ctx, name: name}
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.failure == nil {
		d.failure = d.ctx.Err()
	}
	if d.failure != nil {
		return 0, d.failure
	}
	ended := false
	d.failure = d.archive.retry(d.ctx, func() (err error) {
		n, err = d.readOnce(p)
		if ended = err == io.EOF; err != nil && !ended { //nolint:errorlint // an error that wraps io.EOF is a broken connection
			err = d.watch.end(err)
			d.close()
		}
		if n > 0 || ended {
			return nil
		}
		return err
	})
	if d.offset += int64(n); ended {
		return n, io.EOF
	}
	return n, d.failure
}

func (d *download) readOnce(p []byte) (int, error) {
	if d.body == nil {
		// Starting a byte early keeps the offset inside the object, even if all of it had arrived.
		again := min(d.offset, 1)
		d.watch = watch(d.ctx, d.archive.patience)
		body, err := d.archive.bucket.Open(d.watch.ctx, d.name, d.offset-again)
		if err != nil {
			return 0, err
		}
		d.body = body
		if _, err := io.CopyN(io.Discard, body, again); err != nil {
			return 0, fmt.Errorf("resuming: %w", err)
		}
	}
	d.watch.timer.Reset(d.archive.patience)
	defer d.watch.timer.Stop()
	return d.body.Read(p)
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close() // nothing was written
		_ = d.watch.end(nil)
		d.body = nil
	}
}

// verdict ends the download, and tells whether its reader failed because of the bucket or of the object's bytes.
func (d *download) verdict(readerErr error) error {
	d.close()
	switch {
	case errors.Is(d.failure, fs.ErrNotExist):
		return &DamageError{Object: d.name, Cause: errMissing}
	case d.failure != nil:
		return fmt.Errorf("cannot read %s: %w", d.name, d.failure)
	case readerErr != nil:
		return &DamageError{Object: d.name, Cause: readerErr}
	}
	return nil
}
