package bucket

import (
	"context"
	"io"
	"time"
)

// A call to a file system takes no context, and on a network's disk whose server is away it may never return.
// So a folder's calls run on goroutines of their own, which are left behind if they outlast their context.

const (
	// grace is how long a call may go on after its context has ended. On a disk that works, it has cleaned up by then.
	grace = 500 * time.Millisecond
	// mostCalls bounds the calls that are under way or left behind, since each holds a thread.
	mostCalls = 64
)

// An interruptible is a folder whose calls end soon after their context, as Bucket promises.
type interruptible struct {
	folder
	calls chan struct{} // has an element for each
}

// await runs a call. If it gives up on that, it hands a later result to discard, which may be nil.
func await[T any](ctx context.Context, calls chan struct{}, call func() (T, error), discard func(T)) (none T, _ error) {
	select {
	case calls <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	type outcome struct {
		result T
		err    error
	}
	done, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		defer func() { <-calls }()
		result, err := call()
		select {
		case done <- outcome{result, err}:
		case <-abandoned:
			if err == nil && discard != nil {
				discard(result)
			}
		}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.result, o.err
	case <-time.After(grace):
		close(abandoned)
		return none, ctx.Err()
	}
}

func (b interruptible) run(ctx context.Context, call func() error) error {
	_, err := await(ctx, b.calls, func() (struct{}, error) { return struct{}{}, call() }, nil)
	return err
}

func (b interruptible) Create(ctx context.Context, name string, body io.Reader, size int64) error {
	return b.run(ctx, func() error { return b.folder.Create(ctx, name, body, size) })
}

func (b interruptible) List(ctx context.Context, prefix, after string, limit int) ([]Object, error) {
	return await(ctx, b.calls, func() ([]Object, error) { return b.folder.List(ctx, prefix, after, limit) }, nil)
}

func (b interruptible) Delete(ctx context.Context, names []string) error {
	return b.run(ctx, func() error { return b.folder.Delete(ctx, names) })
}

func (b interruptible) Sweep(ctx context.Context) error {
	return b.run(ctx, func() error { return b.folder.Sweep(ctx) })
}

func (b interruptible) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := await(ctx, b.calls, func() (io.ReadCloser, error) { return b.folder.Open(ctx, name, offset) }, func(late io.ReadCloser) { _ = late.Close() })
	if err != nil {
		return nil, err
	}
	return &interruptibleFile{ctx: ctx, calls: b.calls, ReadCloser: file}, nil
}

// An interruptibleFile reads into a buffer of its own, since a read that is left behind must not write to its caller's.
type interruptibleFile struct {
	io.ReadCloser
	ctx    context.Context
	calls  chan struct{}
	buffer []byte
}

func (f *interruptibleFile) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil { // so the buffer is never used again after a read was left behind
		return 0, err
	}
	if len(f.buffer) < len(p) {
		f.buffer = make([]byte, len(p))
	}
	into := f.buffer[:len(p)]
	n, err := await(f.ctx, f.calls, func() (int, error) { return f.ReadCloser.Read(into) }, nil)
	return copy(p, into[:n]), err
}
