// Leaderboard ranks players in a sorted set, and keeps their games in a table.
//
// A game and the points that it gives commit together, so the two never disagree.
// A rank or a page costs O(log n), however far down the board it lies.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/settdb/sett"
)

func record(ctx context.Context, db *sett.DB, player string, points float64) error {
	return db.Update(ctx, func(tx *sett.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO games (player, points) VALUES (?, ?)", player, points); err != nil {
			return err
		}
		_, err := tx.SortedSet("board").Increment(ctx, player, points)
		return err
	})
}

// printTop reads the set from SQL, where it is part of the table zsets.
func printTop(ctx context.Context, db *sett.DB, n int) error {
	rows, err := db.Query(ctx, `
		SELECT zrank() + 1, member, score, (SELECT count(*) FROM games WHERE player = member)
		FROM zsets WHERE key = 'board' ZRANGE score 0 TO ? REV`, n-1)
	if err != nil {
		return err
	}
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		var place, games int
		var player string
		var score float64
		if err := row.Scan(&place, &player, &score, &games); err != nil {
			return err
		}
		fmt.Printf("%d. %s %v (games: %d)\n", place, player, score, games)
	}
	return nil
}

func printRivals(ctx context.Context, db *sett.DB, player string) error {
	rivals, err := db.SortedSet("board").Reverse().Around(ctx, player, 1)
	for _, m := range rivals {
		fmt.Printf("%d. %s %v\n", m.Rank+1, m.Name, m.Score)
	}
	return err
}

func run(ctx context.Context) error {
	db, err := sett.Open(":memory:") // or a folder's path
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(ctx, `
		CREATE TABLE IF NOT EXISTS games (id INTEGER PRIMARY KEY, player TEXT NOT NULL, points REAL NOT NULL);
		CREATE INDEX IF NOT EXISTS games_by_player ON games (player);`)
	if err != nil {
		return err
	}
	for _, game := range []struct {
		player string
		points float64
	}{{"red", 70}, {"green", 95}, {"blue", 80}, {"grey", 20}, {"pink", 45}, {"red", 40}} {
		if err := record(ctx, db, game.player, game.points); err != nil {
			return err
		}
	}
	fmt.Println("Top two:")
	if err := printTop(ctx, db, 2); err != nil {
		return err
	}
	fmt.Println("Around pink:")
	return printRivals(ctx, db, "pink")
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
