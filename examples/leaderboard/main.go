// Leaderboard keeps a board for each season. Of equal points, the player who reached them first wins.
//
// One ranked index serves all the queries, so a page, a player's neighbours or a rank
// costs O(log n), however far down the board it lies.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/settdb/sett"
)

const schema = `
	CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
	CREATE TABLE scores (
		season INTEGER, user INTEGER REFERENCES users, points INTEGER NOT NULL, reached INTEGER NOT NULL,
		PRIMARY KEY (season, user));
	CREATE INDEX board ON scores (season, points DESC, reached) RANKED;
	INSERT INTO users VALUES (1, 'ada'), (2, 'bo'), (3, 'cy'), (4, 'di'), (5, 'ed');`

const record = `
	INSERT INTO scores VALUES (?, ?, ?, ?)
	ON CONFLICT DO UPDATE SET points = points + excluded.points, reached = excluded.reached`

// A LEFT JOIN on a key neither drops nor repeats a row, so it runs only for the rows that ZRANGE picks.
const board = `
	SELECT zrank() + 1, name, points FROM scores LEFT JOIN users ON users.id = user
	WHERE season = ? ZRANGE (points DESC, reached) `

// rank() gives players with equal points one rank.
const sharedRank = `
	SELECT place FROM (SELECT season, user, rank() OVER (PARTITION BY season ORDER BY points DESC) AS place FROM scores)
	WHERE season = ? AND user = ?`

func show(ctx context.Context, db *sett.DB, title, query string, args ...any) error {
	rows, err := db.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	fmt.Println(title)
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		var place, points int
		var name string
		if err := row.Scan(&place, &name, &points); err != nil {
			return err
		}
		fmt.Printf("%d. %s %d\n", place, name, points)
	}
	return nil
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
	for second, game := range []struct{ season, user, points int }{
		{6, 5, 500}, {7, 1, 70}, {7, 4, 95}, {7, 3, 110}, {7, 5, 20}, {7, 2, 45}, {7, 1, 25},
	} {
		if _, err := db.Exec(ctx, record, game.season, game.user, game.points, second); err != nil {
			return err
		}
	}
	const season, ada = 7, 1
	if err := show(ctx, db, "Top two:", board+"0 TO 1", season); err != nil {
		return err
	}
	if err := show(ctx, db, "Around ada:", board+"AROUND (user = ?) BY 1", season, ada); err != nil {
		return err
	}
	var place int
	if err := db.QueryRow(ctx, sharedRank, season, ada).Scan(&place); err != nil {
		return err
	}
	fmt.Println("By points alone, ada shares place", place)
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
