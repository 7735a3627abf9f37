package kvtest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/settdb/sett/kv"
)

// A store may remember what it has read. Whatever races that brings between readers, commits, spills,
// undos and the dropping of what is remembered, a read must give what a direct one gives in the same state.
func readsMatchDirectOnesBesideWriters(f *fixture) {
	var writing, reading sync.WaitGroup
	for writer := range uint64(3) {
		writing.Go(func() {
			random := rand.New(rand.NewPCG(1, writer))
			for range scaled(150) {
				if err := scribble(f.Context(), f.store, random); err != nil {
					f.Error(err)
					return
				}
				if random.IntN(40) == 0 {
					f.store.Forget([]byte{spaces[0]})
				}
			}
		})
	}
	ctx, stop := context.WithCancel(f.Context())
	for reader := range uint64(2) {
		reading.Go(func() {
			for random := rand.New(rand.NewPCG(2, reader)); ctx.Err() == nil; {
				snapshot, err := f.store.Snapshot()
				if err == nil {
					for range 1 << random.IntN(6) {
						err = cmp.Or(err, compareWithDirect(snapshot, random))
					}
					snapshot.Close()
				}
				if err != nil {
					f.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	stop()
	reading.Wait()
}

// scribble puts and deletes runs of keys in one transaction, which it may undo in part or whole.
func scribble(ctx context.Context, store kv.Store, random *rand.Rand) error {
	tx, err := store.Begin(ctx)
	if err != nil {
		return err
	}
	savepoint, early := tx.Savepoint(), tx.View()
	for range 1 + random.IntN(3) {
		first, deleting := random.IntN(keysPerSpace), random.IntN(3) == 0
		for n := first; n < min(first+1<<random.IntN(9), keysPerSpace); n++ {
			if key := []byte(keyAt(spaces[0], n)); deleting {
				err = cmp.Or(err, tx.Delete(key))
			} else {
				err = cmp.Or(err, tx.Put(key, []byte(strings.Repeat(fmt.Sprint(random.Uint32()), random.IntN(20)))))
			}
		}
		if random.IntN(8) == 0 {
			err = cmp.Or(err, tx.RollbackTo(savepoint))
		}
		err = cmp.Or(err, compareWithDirect(tx, random), compareWithDirect(early, random))
	}
	if err != nil || random.IntN(8) == 0 {
		return cmp.Or(err, tx.Rollback())
	}
	return tx.Commit()
}

func compareWithDirect(r kv.Reader, random *rand.Rand) error {
	first, direct := random.IntN(keysPerSpace), r.Direct()
	keys := kv.Range{Start: []byte(keyAt(spaces[0], first)), End: []byte(keyAt(spaces[0], first+random.IntN(200)))}
	got, found, err := r.Get(keys.Start)
	want, present, directErr := direct.Get(keys.Start)
	if err := cmp.Or(err, directErr); err != nil || found != present || !bytes.Equal(got, want) {
		return cmp.Or(err, fmt.Errorf("Get(%q) = %q, %v; want %q, %v", keys.Start, got, found, want, present))
	}
	reverse := random.IntN(2) == 0
	c, d := r.Scan(keys, reverse), direct.Scan(keys, reverse)
	defer c.Close()
	defer d.Close()
	for {
		if more, wantMore := c.Next(), d.Next(); !more && !wantMore {
			return cmp.Or(c.Err(), d.Err())
		}
		got, _ := c.Value() // an error leaves the cursor without a key
		want, _ := d.Value()
		if !bytes.Equal(c.Key(), d.Key()) || !bytes.Equal(got, want) {
			return cmp.Or(c.Err(), d.Err(), fmt.Errorf("a scan of %q found %q = %q, want %q = %q", keys, c.Key(), got, d.Key(), want))
		}
	}
}
