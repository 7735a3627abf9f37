// Jobs is a mail queue with retries.
//
// A new user and the job of welcoming them are one transaction, so neither exists without the other.
// Workers send the mail. A mail that fails is tried again after a back-off, and after its third
// attempt it is buried among the dead jobs, where it can be looked at and retried.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/settdb/sett"
)

func signUp(ctx context.Context, db *sett.DB, email, name string) error {
	return db.Update(ctx, func(tx *sett.Tx) error {
		if err := tx.Queue("mail").PutPayload(ctx, email, []byte("Welcome, "+name+"!"), time.Now()); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO users (email, name) VALUES (?, ?)", email, name)
		return err
	})
}

// send stands for a mail server. It puts Bo off once, and has never heard of Cy.
func send(to string, attempt int) error {
	switch {
	case to == "bo@example.com" && attempt == 1:
		return errors.New("451 try again later")
	case to == "cy@example.com":
		return errors.New("550 no such mailbox")
	}
	return nil
}

// deliver handles one job. If its process dies after sending, the mail is sent again, so give a real server an idempotency key.
func deliver(ctx context.Context, db *sett.DB, claim sett.Claim) error {
	if err := send(claim.Job, claim.Attempt); err != nil {
		return err
	}
	return db.Update(ctx, func(tx *sett.Tx) error {
		note := fmt.Sprintf("%q at attempt %d", claim.Payload(), claim.Attempt)
		if _, err := tx.Exec(ctx, "UPDATE users SET welcomed = ? WHERE email = ?", note, claim.Job); err != nil {
			return err
		}
		return tx.Queue("mail").Ack(ctx, claim) // fails, and undoes the update, if another worker has the job by now
	})
}

// workUntilEmpty ends the workers when no job is left. A server would end them when it shuts down.
func workUntilEmpty(ctx context.Context, db *sett.DB) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for db.QueryRow(ctx, "SELECT 1 FROM zsets WHERE key = 'mail'").Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return db.Queue("mail").Work(ctx, 4, time.Minute, func(ctx context.Context, claim sett.Claim) error {
		return deliver(ctx, db, claim)
	})
}

func report(ctx context.Context, db *sett.DB) error {
	rows, err := db.Query(ctx, "SELECT email, welcomed FROM users WHERE welcomed NOTNULL ORDER BY email")
	if err != nil {
		return err
	}
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		fmt.Printf("%s got %s\n", row.Values()...)
	}
	dead, err := db.Queue("mail").Dead(ctx, 10)
	for _, job := range dead {
		fmt.Printf("%s is dead after %d attempts: %s\n", job.Job, job.Attempts, job.Error)
	}
	return err
}

func run(ctx context.Context) error {
	db, err := sett.Open(":memory:") // or a folder's path
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, "CREATE TABLE users (email TEXT PRIMARY KEY, name TEXT CONSTRAINT named CHECK (name <> ''), welcomed TEXT)"); err != nil {
		return err
	}
	if err := db.Queue("mail").SetPolicy(ctx, sett.Policy{MaxAttempts: 3, Backoff: 10 * time.Millisecond}); err != nil {
		return err
	}
	for email, name := range map[string]string{"ada@example.com": "Ada", "bo@example.com": "Bo", "cy@example.com": "Cy", "di@example.com": ""} {
		if err := signUp(ctx, db, email, name); err != nil {
			fmt.Println("refused", email, "-", err)
		}
	}
	if err := workUntilEmpty(ctx, db); err != nil {
		return err
	}
	return report(ctx, db)
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
