package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// A folder records its cluster twice. The note in the store is the one that counts: it arrives atomically with a
// restored store, and no backup carries it away. The label, a plain file, is for when the store cannot be read. A
// damaged folder is replaced only if its label names this cluster, since then the cluster has all that it held.
const (
	// NoteName is that of the store's note that marks a node's folder.
	NoteName  = "cluster"
	labelFile = "SETT-CLUSTER"
)

// A membership is what the note says.
type membership struct {
	Cluster string
	// Proposed says that the folder has offered itself as a new cluster, and has yet to hear that it became one.
	Proposed bool `json:",omitempty"`
	// Archive is where the cluster's history was last seen.
	Archive string `json:",omitempty"`
}

func (m membership) save(store kv.Store) error {
	note, _ := json.Marshal(m) // strings and booleans always encode
	return store.Log().SetNote(NoteName, note)
}

// A folder is a node's copy of the database.
type folder struct {
	opts  kv.Options
	store kv.Store // nil while the folder is vacant, damaged or being replaced
	// member is zero in a folder that is vacant, or holds a lone database.
	member membership
	damage error
}

func (f *folder) init(opts kv.Options) (err error) {
	f.opts = opts
	if opts.BeforeLock != nil {
		f.opts.BeforeLock = sync.OnceFunc(opts.BeforeLock)
	}
	f.opts.Dir, err = filepath.Abs(opts.Dir) // the process may change its directory
	return err
}

func (f *folder) isVacant() bool { return f.store == nil && f.damage == nil }

// open finds out what the folder holds. It creates nothing, and damage is an error only in a folder with no label.
func (f *folder) open() error {
	f.damage = nil
	if local.Vacant(f.opts.Dir) {
		return nil
	}
	// Readers that outlive a store know their schemas by its epochs, so the next store must use others.
	const epochsOfAStore = 1 << 40
	f.opts.FirstEpoch += epochsOfAStore
	store, err := local.Open(f.opts)
	if err == nil {
		if err = f.readNote(store); err == nil {
			f.store = store
			return nil
		}
		err = errors.Join(err, store.Close())
	}
	if label := f.label(); errors.Is(err, sqlerr.ErrCorrupt) && label != "" {
		f.member.Cluster, f.damage = label, err
		return nil
	}
	return err
}

func (f *folder) readNote(store kv.Store) error {
	f.member = membership{}
	note, err := store.Log().Note(NoteName)
	switch {
	case err != nil:
		return err
	case note != nil:
		if err := json.Unmarshal(note, &f.member); err != nil {
			return fmt.Errorf("%w: the record of its cluster cannot be read: %w", sqlerr.ErrCorrupt, err)
		}
	case f.label() != "":
		// With all its files gone, a store opens as a new one.
		if sum, err := contentSum(store, 1); err != nil || sum != emptySum {
			return err
		}
		return fmt.Errorf("%w: its files are gone", sqlerr.ErrCorrupt)
	}
	return nil
}

// label returns the cluster that the label names, or nothing.
func (f *folder) label() string {
	text, _ := os.ReadFile(filepath.Join(f.opts.Dir, labelFile)) // a label that cannot be read vouches for nothing
	return strings.TrimSpace(string(text))
}

// enrol records that the open store is a cluster's.
func (f *folder) enrol(m membership) error {
	if m != f.member {
		if err := m.save(f.store); err != nil {
			return err
		}
		f.member = m
	}
	if f.label() == m.Cluster {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(f.opts.Dir, labelFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(m.Cluster + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}

// restore gives the folder the cluster's newest state in the archive, unless accept refuses that, and opens it.
// What the folder held goes only once the new store is whole. The caller has made sure that it is the cluster's.
func (f *folder) restore(ctx context.Context, from *archive.Archive, cluster string, accept func(kv.Store) error) error {
	_ = f.close() // whatever it fails to write is about to be replaced
	member := membership{Cluster: cluster, Archive: from.String()}
	build := func(to kv.Options) error {
		_, err := from.Restore(ctx, to, archive.RestoreOptions{Cluster: cluster, Accept: func(store kv.Store) error {
			if err := accept(store); err != nil {
				return err
			}
			return member.save(store)
		}})
		return err
	}
	var err error
	switch {
	case local.Vacant(f.opts.Dir):
		// An absent folder would be built elsewhere, and a shell could make a lone database under its name meanwhile.
		// One that exists is filled in place, and every Open refuses it until that is done.
		if err = os.MkdirAll(f.opts.Dir, 0o700); err != nil {
			break
		}
		if err = build(f.opts); errors.Is(err, fs.ErrExist) { // another process was quicker
			err = fmt.Errorf("%w: %w", sqlerr.ErrLocked, err)
		}
	case f.label() == cluster:
		err = local.Replace(f.opts, build)
	default:
		err = fmt.Errorf("the folder %q is left as it is: by its file %s, %w", f.opts.Dir, labelFile, ErrForeign)
	}
	if err == nil {
		err = f.open()
	}
	if err != nil || f.store == nil {
		return fmt.Errorf("starting from the archive: %w", errors.Join(err, f.damage))
	}
	return f.enrol(member)
}

func (f *folder) close() error {
	store := f.store
	if f.store = nil; store == nil {
		return nil
	}
	return store.Close()
}
