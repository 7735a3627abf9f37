package sett_test

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

func ExampleQueue() {
	ctx := context.Background()
	db, err := sett.Open(":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()

	// The order and the job of confirming it commit together.
	err = db.Update(ctx, func(tx *sett.Tx) error {
		_, err := tx.Exec(ctx, "CREATE TABLE orders (id TEXT PRIMARY KEY, state TEXT); INSERT INTO orders VALUES ('A17', 'new')")
		if err != nil {
			return err
		}
		return tx.Queue("confirm").Put(ctx, "A17", time.Now().Add(10*time.Millisecond))
	})
	if err != nil {
		panic(err)
	}

	claim, err := db.Queue("confirm").Claim(ctx, time.Minute) // waits until the job is due
	if err != nil {
		panic(err)
	}
	// So do its result and its acknowledgement. If the claim was lost, neither does.
	err = db.Update(ctx, func(tx *sett.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE orders SET state = 'confirmed' WHERE id = ?", claim.Job); err != nil {
			return err
		}
		return tx.Queue("confirm").Ack(ctx, claim)
	})
	fmt.Println(claim.Job, err)
	// Output: A17 <nil>
}

func ExampleQueue_Ack_late() {
	ctx := context.Background()
	db, err := sett.Open(":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()

	mail := db.Queue("mail")
	if err := mail.Put(ctx, "welcome:ada", time.Now()); err != nil {
		panic(err)
	}
	slow, err := mail.Claim(ctx, time.Millisecond)
	if err != nil {
		panic(err)
	}
	next, err := mail.Claim(ctx, time.Minute) // waits for the first lease to end
	if err != nil {
		panic(err)
	}
	fmt.Println(mail.Ack(ctx, slow))
	fmt.Println(mail.Ack(ctx, next))
	// Output:
	// queue "mail", job "welcome:ada": the claim no longer holds its job
	// <nil>
}
