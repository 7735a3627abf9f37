// Limiter lets each signed-in account make three requests in any one second.
//
// Both tables trim themselves. A session carries its own end, and a request counts for as long as it
// is in the window. So no query has a condition on the time, and no code deletes what is stale.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/settdb/sett"
)

const schema = `
	CREATE TABLE IF NOT EXISTS sessions (token TEXT PRIMARY KEY, account TEXT NOT NULL, ends REAL NOT NULL);
	CREATE INDEX IF NOT EXISTS sessions_by_end ON sessions (ends) EXPIRE AFTER 0;
	CREATE TABLE IF NOT EXISTS requests (account TEXT NOT NULL, at REAL NOT NULL);
	CREATE INDEX IF NOT EXISTS requests_by_time ON requests (at) EXPIRE AFTER 1;
	CREATE INDEX IF NOT EXISTS requests_by_account ON requests (account);`

const limit = 3

var (
	errSignedOut = errors.New("signed out")
	errTooMany   = errors.New("too many requests")
)

func signIn(ctx context.Context, db *sett.DB, account string, length time.Duration) (token string, err error) {
	token = rand.Text()
	_, err = db.Exec(ctx, "INSERT INTO sessions VALUES (?, ?, unixepoch('subsec') + ?)", token, account, length.Seconds())
	return token, err
}

// admit counts and records in one transaction, so concurrent requests cannot pass the limit together.
func admit(ctx context.Context, db *sett.DB, token string) error {
	return db.Update(ctx, func(tx *sett.Tx) error {
		var account string
		var recent int
		switch err := tx.QueryRow(ctx, `
			SELECT account, (SELECT count(*) FROM requests WHERE account = sessions.account)
			FROM sessions WHERE token = ?`, token).Scan(&account, &recent); {
		case errors.Is(err, sett.ErrNoRows):
			return errSignedOut
		case err != nil:
			return err
		case recent >= limit:
			return errTooMany
		}
		_, err := tx.Exec(ctx, "INSERT INTO requests VALUES (?, unixepoch('subsec'))", account)
		return err
	})
}

// run takes the way to wait, and the options of the database, from its caller.
func run(ctx context.Context, sleep func(time.Duration), options ...sett.Option) error {
	db, err := sett.Open(":memory:", options...) // or a folder's path
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}
	token, err := signIn(ctx, db, "ann", 2*time.Second)
	if err != nil {
		return err
	}
	var elapsed time.Duration
	for _, ms := range []int{0, 400, 100, 100, 500, 100, 1000} {
		pause := time.Duration(ms) * time.Millisecond
		sleep(pause)
		elapsed += pause
		switch err := admit(ctx, db, token); {
		case err == nil:
			fmt.Printf("%v: admitted\n", elapsed)
		case errors.Is(err, errSignedOut), errors.Is(err, errTooMany):
			fmt.Printf("%v: %v\n", elapsed, err)
		default:
			return err
		}
	}
	return nil
}

func main() {
	if err := run(context.Background(), time.Sleep); err != nil {
		log.Fatal(err)
	}
}
