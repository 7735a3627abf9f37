package buckettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/iotest"

	"github.com/settdb/sett/internal/archive/bucket"
)

// A Fault is what goes wrong with one request.
type Fault int

// The faults.
const (
	None    Fault = iota
	Drop          // the request fails, and does nothing
	Cut           // it is done and its answer lost; a read breaks off half way, and half of a deletion is done
	Late          // it fails, but a creation lands at the next call of LandLate
	Hang          // it does nothing until its context ends
	Refusal       // it fails with bucket.ErrRefused
)

// ErrFault is the error of a request that was made to fail. It wraps what a broken connection gives.
var ErrFault = fmt.Errorf("an injected fault: %w", io.ErrUnexpectedEOF)

// Memory is a bucket in memory. Its zero value is empty, and has no faults.
type Memory struct {
	mu      sync.Mutex
	objects map[string][]byte
	names   []string // sorted
	late    []func()
	fault   func(method, name string) Fault
}

// SetFaults has choose called for each request, one call at a time. Nil ends the faults.
func (m *Memory) SetFaults(choose func(method, name string) Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = choose
}

// LandLate creates the objects whose requests had the fault Late, if their names are still free.
func (m *Memory) LandLate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, land := range m.late {
		land()
	}
	m.late = nil
}

// Objects returns all that the bucket holds. The caller must not change the bytes.
func (m *Memory) Objects() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects)
}

// Set replaces an object, or removes it if data is nil.
func (m *Memory) Set(name string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(name, data)
}

func (m *Memory) set(name string, data []byte) {
	if m.objects == nil {
		m.objects = map[string][]byte{}
	}
	switch i, found := slices.BinarySearch(m.names, name); {
	case data != nil:
		if m.objects[name] = data; !found {
			m.names = slices.Insert(m.names, i, name)
		}
	case found: // pruning deletes from the front, so it is the front that moves
		copy(m.names[1:], m.names[:i])
		m.names = m.names[1:]
		delete(m.objects, name)
	}
}

// request calls do under the lock, unless a fault keeps the request from arriving.
func (m *Memory) request(ctx context.Context, method, name string, do func(Fault) error) error {
	m.mu.Lock()
	fault := None
	if m.fault != nil {
		fault = m.fault(method, name)
	}
	m.mu.Unlock()
	if fault == Hang {
		<-ctx.Done()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault == Refusal:
		return bucket.ErrRefused
	case fault == Drop || fault == Late && method != "Create":
		return ErrFault
	}
	err := do(fault)
	if fault != None && method != "Open" {
		return ErrFault
	}
	return err
}

// Create implements bucket.Bucket.
func (m *Memory) Create(ctx context.Context, name string, body io.Reader, size int64) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if size >= 0 && size != int64(len(data)) {
		return errors.New("the body does not have the size that was given")
	}
	create := func() error {
		if m.objects[name] != nil {
			return fs.ErrExist
		}
		m.set(name, data)
		return nil
	}
	return m.request(ctx, "Create", name, func(fault Fault) error {
		if fault == Late {
			m.late = append(m.late, func() { _ = create() })
			return nil
		}
		return create()
	})
}

// Open implements bucket.Bucket.
func (m *Memory) Open(ctx context.Context, name string, offset int64) (body io.ReadCloser, err error) {
	err = m.request(ctx, "Open", name, func(fault Fault) error {
		data := m.objects[name]
		switch {
		case data == nil:
			return fs.ErrNotExist
		case offset > 0 && offset >= int64(len(data)):
			return errors.New("the offset is outside the object")
		}
		rest := data[offset:]
		if body = io.NopCloser(bytes.NewReader(rest)); fault == Cut {
			body = io.NopCloser(io.MultiReader(bytes.NewReader(rest[:(len(rest)+1)/2]), iotest.ErrReader(ErrFault)))
		}
		return nil
	})
	return body, err
}

// List implements bucket.Bucket.
func (m *Memory) List(ctx context.Context, prefix, after string, limit int) (page []bucket.Object, err error) {
	err = m.request(ctx, "List", prefix, func(fault Fault) error {
		i, _ := slices.BinarySearch(m.names, max(prefix, after+"\x00"))
		for ; fault == None && i < len(m.names) && len(page) < limit && strings.HasPrefix(m.names[i], prefix); i++ {
			page = append(page, bucket.Object{Name: m.names[i], Size: int64(len(m.objects[m.names[i]]))})
		}
		return nil
	})
	return page, err
}

// Delete implements bucket.Bucket.
func (m *Memory) Delete(ctx context.Context, names []string) error {
	return m.request(ctx, "Delete", strings.Join(names, " "), func(fault Fault) error {
		if fault == Cut {
			names = names[len(names)/2:]
		}
		for _, name := range names {
			m.set(name, nil)
		}
		return nil
	})
}

// Sweep implements bucket.Bucket.
func (m *Memory) Sweep(context.Context) error { return nil }

// Close implements bucket.Bucket.
func (m *Memory) Close() error { return nil }
