package sett_test

import (
	"context"
	"fmt"
	"math"

	"github.com/settdb/sett"
)

func ExampleSortedSet_leaderboard() {
	ctx := context.Background()
	db, err := sett.Open(":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()

	board := db.SortedSet("board").Reverse() // highest first
	for name, points := range map[string]float64{"ada": 120, "bo": 95, "cy": 140, "di": 80} {
		if err := board.Add(ctx, name, points); err != nil {
			panic(err)
		}
	}
	fmt.Println(board.Increment(ctx, "bo", 30))
	fmt.Println(board.Rank(ctx, "bo"))
	fmt.Println(board.Slice(ctx, 0, 1))
	fmt.Println(board.Around(ctx, "ada", 1))
	fmt.Println(board.RemoveSlice(ctx, 3, -1)) // keep the best three
	// Output:
	// 125 <nil>
	// 1 <nil>
	// [{cy 140 0} {bo 125 1}] <nil>
	// [{bo 125 1} {ada 120 2} {di 80 3}] <nil>
	// 1 <nil>
}

func ExampleSortedSet_window() {
	ctx := context.Background()
	db, err := sett.Open(":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()

	// Allow two requests in any minute. The transaction makes the three steps one.
	admit := func(request string, now float64) error {
		return db.Update(ctx, func(tx *sett.Tx) error {
			recent := tx.SortedSet("requests:ada")
			if _, err := recent.RemoveBand(ctx, math.Inf(-1), now-60); err != nil {
				return err
			}
			if n, err := recent.Count(ctx, math.Inf(-1), now); err != nil {
				return err
			} else if n >= 2 {
				return fmt.Errorf("%s is one too many", request)
			}
			return recent.Add(ctx, request, now)
		})
	}
	fmt.Println(admit("a", 0), admit("b", 30), admit("c", 45), admit("d", 61))
	// Output: <nil> <nil> c is one too many <nil>
}
