// Orders is a small shop on database/sql: customers log in by email and see their latest orders.
//
// Rows are stored by their id, so each other way to find them is an index, which
// changes in the same transaction as the row.
package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/settdb/sett"
)

const schema = `
CREATE TABLE IF NOT EXISTS customers (
	id    INTEGER PRIMARY KEY,
	email TEXT NOT NULL COLLATE NOCASE UNIQUE,
	name  TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS orders (
	id       INTEGER PRIMARY KEY,
	customer INTEGER NOT NULL REFERENCES customers,
	placed   DATETIME NOT NULL,
	item     TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS orders_by_customer ON orders (customer, placed) INCLUDE (item);`

var errTaken = errors.New("that email already has an account")

func signUp(db *sql.DB, email, name string) error {
	_, err := db.Exec("INSERT INTO customers (email, name) VALUES (?, ?)", email, name)
	if refusal, ok := errors.AsType[*sett.ConstraintError](err); ok && refusal.Kind == "UNIQUE" {
		return errTaken
	}
	return err
}

// logIn finds the account. Proving who owns the address, as by a mailed link, is left out.
func logIn(db *sql.DB, email string) (id int64, name string, err error) {
	err = db.QueryRow("SELECT id, name FROM customers WHERE email = ?", email).Scan(&id, &name)
	return id, name, err
}

func order(db *sql.DB, customer int64, item string, at time.Time) error {
	// A time is stored as text, which is in order only within one zone.
	_, err := db.Exec("INSERT INTO orders (customer, placed, item) VALUES (?, ?, ?)", customer, at.UTC(), item)
	return err
}

// printLatest reads two entries of orders_by_customer, however many orders there are.
func printLatest(db *sql.DB, customer int64) error {
	rows, err := db.Query("SELECT placed, item FROM orders WHERE customer = ? ORDER BY placed DESC LIMIT 2", customer)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var placed time.Time
		var item string
		if err := rows.Scan(&placed, &item); err != nil {
			return err
		}
		fmt.Println(placed.Format("2 Jan"), item)
	}
	return rows.Err()
}

func run() error {
	db, err := sql.Open("sett", ":memory:") // or a folder's path
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(schema); err != nil {
		return err
	}
	if err := signUp(db, "user@example.com", "First User"); err != nil {
		return err
	}
	fmt.Println("Signing up again:", signUp(db, "USER@example.com", "Second User"))

	id, name, err := logIn(db, "User@Example.com")
	if err != nil {
		return err
	}
	for day, item := range []string{"kettle", "teapot", "cups"} {
		if err := order(db, id, item, time.Date(2025, time.March, 1+day, 12, 0, 0, 0, time.UTC)); err != nil {
			return err
		}
	}
	fmt.Printf("Latest orders of %s:\n", name)
	return printLatest(db, id)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
