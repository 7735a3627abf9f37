package route_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/memcoord"
)

// A transaction may read a commit that is still on its way to the log. If that never arrives, the key that it took was never taken.
func TestAFailureThatRestsOnALostCommitIsNotReported(t *testing.T) {
	t.Parallel()
	for _, asker := range []string{"the primary", "a replica"} {
		t.Run(asker, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "")
			primary, replica := c.start("CREATE TABLE t (x UNIQUE)")
			sent, resumed := make(chan struct{}, 1), make(chan struct{})
			resume := sync.OnceFunc(func() { close(resumed) })
			defer resume()
			primary.link.Intercept(func(step memcoord.Step) {
				if step.Call == "Append" && !step.Answered {
					sent <- struct{}{}
					<-resumed
				}
			})
			doomed := later(func() (struct{}, error) {
				return struct{}{}, primary.Update(t.Context(), func(tx *sett.Tx) error { return try(t, tx, "INSERT INTO t VALUES (1)") })
			})
			<-sent
			db := map[string]*node{"the primary": primary, "a replica": replica}[asker]
			err := db.Update(t.Context(), func(tx *sett.Tx) error {
				taken := try(t, tx, "INSERT INTO t VALUES (1)")
				wantError(t, taken, nil, "UNIQUE")
				primary.link.Intercept(nil)
				c.service.Depose()
				resume()
				return taken
			})
			if _, told := errors.AsType[*sett.ConstraintError](err); told || !errors.Is(err, sett.ErrSessionLost) {
				t.Errorf("got %v, want only ErrSessionLost", err)
			}
			_, err = doomed()
			wantError(t, err, sett.ErrSessionLost, "")
			want(t, db, "SELECT count(*) FROM t", "0")
		})
	}
}
