// Jobs is a queue that commits with its business rows.
//
// An order and the job of shipping it are one transaction, so neither exists without the
// other. So are the job's result and its acknowledgement. If a worker dies between claim
// and acknowledgement, its lease ends and the job falls due again.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/settdb/sett"
)

const schema = `
CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, units INTEGER CONSTRAINT in_stock CHECK (units >= 0));
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, item TEXT REFERENCES stock, shipped DATETIME);
INSERT OR IGNORE INTO stock VALUES ('kettle', 2);`

func order(ctx context.Context, db *sett.DB, id, item string) error {
	return db.Update(ctx, func(tx *sett.Tx) error {
		if err := tx.Queue("ship").Put(ctx, id, time.Now()); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "INSERT INTO orders (id, item) VALUES (?, ?)", id, item); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE stock SET units = units - 1 WHERE item = ?", item)
		return err
	})
}

// shipNext waits for a job and does it. A worker calls it in a loop.
func shipNext(ctx context.Context, db *sett.DB) error {
	claim, err := db.Queue("ship").Claim(ctx, time.Minute)
	if err != nil {
		return err
	}
	// Slow work belongs here, where it holds up no writer. It may run twice, so give it the job's name as a key.
	fmt.Println("shipping", claim.Job)
	return db.Update(ctx, func(tx *sett.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE orders SET shipped = ? WHERE id = ?", time.Now().UTC(), claim.Job); err != nil {
			return err
		}
		return tx.Queue("ship").Ack(ctx, claim) // fails, and undoes the update, if another worker has the job by now
	})
}

func run(ctx context.Context) error {
	db, err := sett.Open(":memory:") // or a folder's path
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}
	for _, id := range []string{"A1", "A2", "A3"} {
		if err := order(ctx, db, id, "kettle"); err != nil {
			fmt.Println("refused", id, "-", err)
		}
	}

	// This worker takes A1 and is never heard of again.
	if _, err := db.Queue("ship").Claim(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	for range 2 {
		if err := shipNext(ctx, db); err != nil {
			return err
		}
	}

	var orders, shipped, jobs int
	err = db.QueryRow(ctx, "SELECT count(*), count(shipped), (SELECT count(*) FROM zsets WHERE key = 'ship') FROM orders").Scan(&orders, &shipped, &jobs)
	if err != nil {
		return err
	}
	fmt.Printf("%d orders, %d shipped, %d jobs left\n", orders, shipped, jobs)
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
