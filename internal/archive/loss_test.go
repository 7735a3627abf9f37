package archive

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
)

// losses are the ways for an archive to lose what it had confirmed.
var losses = map[string]func(w *world){
	"all objects": func(w *world) {
		for _, name := range w.names("") {
			w.bucket.Set(name, nil)
		}
	},
	"the last segment":         func(w *world) { w.bucket.Set(w.names("segments")[1], nil) },
	"the last segment's bytes": func(w *world) { w.bucket.Set(w.names("segments")[1], []byte("rubbish")) },
}

func (w *world) refuseCheckpoints() {
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method == "Create" && strings.Contains(name, "checkpoints") {
			return buckettest.Drop
		}
		return buckettest.None
	})
}

func TestAQuietDatabaseLagsUntilWhatItsArchiveLostIsSentAgain(t *testing.T) {
	for lost, lose := range losses {
		t.Run(lost, func(t *testing.T) {
			w, d, _ := withSegments(t, nil, 2)
			d.leave()
			lose(w)
			w.refuseCheckpoints()
			k := d.start()
			w.eventually("the checkpoint failed", func() bool { return k.Status().Err != nil })
			if status := k.Status(); status.Lag == 0 || k.Close(soon(t)) == nil {
				t.Errorf("with %+v, the commits pass for archived", status)
			}
			w.bucket.SetFaults(nil)
			check(t, d.start().Close(t.Context()))
			w.wantRestore(RestoreOptions{}, d.end())
		})
	}
}

func TestAwaitWaitsAgainOnceTheArchiveIsFoundEmptied(t *testing.T) {
	w, d, _ := withSegments(t, nil, 2)
	losses["all objects"](w)
	w.refuseCheckpoints()
	w.clock.Advance(time.Minute)
	for range 2 { // the look for old objects, and the start of a history
		_, err := d.turn()
		check(t, err)
	}
	wantError(t, d.Await(soon(t), d.end().Number), context.DeadlineExceeded)
}
