// Outside-index keeps an index in another store, such as a search engine, true to a table.
//
// Writing to both from the application would lose an update whenever it stopped between
// the two. Here it writes only to Sett. A change feed records each change in the same
// transaction, and a follower delivers it at least once and only then acknowledges it.
// The other store ignores what it has seen, so a repeat does no harm.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/settdb/sett"
)

type user struct {
	ID    int64
	Email string
}

// directory stands in for the other store. Every other call takes effect but reports a timeout.
type directory struct {
	byEmail map[string]int64
	applied int64 // the last change's seq, stored together with its effect
	calls   int
}

func (d *directory) apply(seq int64, old, current *user) error {
	if seq > d.applied {
		if old != nil {
			delete(d.byEmail, old.Email)
		}
		if current != nil {
			d.byEmail[current.Email] = current.ID
		}
		d.applied = seq
	}
	if d.calls++; d.calls%2 == 1 {
		return errors.New("timeout")
	}
	return nil
}

func decode(row json.RawMessage) (u *user, err error) {
	if row != nil {
		err = json.Unmarshal(row, &u)
	}
	return u, err
}

// follow delivers changes up to the one numbered last. A service would go on until its context ends.
func follow(ctx context.Context, db *sett.DB, outside *directory, last int64) error {
	for change, err := range db.Changes(ctx, "user_changes") {
		old, oldErr := decode(change.Old)
		current, newErr := decode(change.New)
		if err := errors.Join(err, oldErr, newErr); err != nil {
			return err
		}
		for pause := time.Millisecond; outside.apply(change.Seq, old, current) != nil; pause = min(2*pause, time.Minute) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if _, err := db.Exec(ctx, "DELETE FROM user_changes WHERE seq <= ?", change.Seq); err != nil || change.Seq == last {
			return err
		}
	}
	return nil
}

func run(ctx context.Context) error {
	db, err := sett.Open(":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, `
		CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT UNIQUE);
		CREATE CHANGEFEED user_changes ON users;

		INSERT INTO users (email) VALUES ('a@example.com'), ('b@example.com'), ('c@example.com');
		UPDATE users SET email = 'a@example.org' WHERE id = 1;
		BEGIN; DELETE FROM users; ROLLBACK;
		DELETE FROM users WHERE id = 2`); err != nil {
		return err
	}
	var last int64
	if err := db.QueryRow(ctx, "SELECT max(seq) FROM user_changes").Scan(&last); err != nil {
		return err
	}
	outside := &directory{byEmail: map[string]int64{}}
	if err := follow(ctx, db, outside, last); err != nil {
		return err
	}
	fmt.Println(outside.byEmail)
	fmt.Println(last, "changes took", outside.calls, "calls")
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
