package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/etcd"
)

// This file is the service that every node runs. Only the import above, and the DSN that it is given, make it a cluster.

const schema = `
	CREATE TABLE IF NOT EXISTS games (id TEXT PRIMARY KEY, player TEXT NOT NULL, points INTEGER NOT NULL);
	CREATE TRIGGER IF NOT EXISTS score AFTER INSERT ON games BEGIN
		INSERT INTO zsets VALUES ('board', new.player, new.points) ON CONFLICT DO UPDATE SET score = score + new.points;
	END`

type service struct{ db *sett.DB }

// serve runs until the context ends.
func serve(ctx context.Context, dsn string, listener net.Listener) (err error) {
	db, err := sett.Open(dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}
	s, routes := service{db}, http.NewServeMux()
	routes.HandleFunc("PUT /games/{id}", s.recordGame)
	routes.HandleFunc("GET /board", s.showBoard)
	routes.HandleFunc("GET /role", s.showRole)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// recordGame counts a game once, however often it is sent. So a write that a primary's death has left in doubt is simply made again.
func (s service) recordGame(w http.ResponseWriter, r *http.Request) {
	const insert = "INSERT INTO games VALUES (?, ?, CAST(? AS INTEGER)) ON CONFLICT DO NOTHING"
	err := sett.ErrCommitUnknown
	for errors.Is(err, sett.ErrCommitUnknown) && r.Context().Err() == nil {
		_, err = s.db.Exec(r.Context(), insert, r.PathValue("id"), r.FormValue("player"), r.FormValue("points"))
	}
	reply(w, "", err)
}

func (s service) showBoard(w http.ResponseWriter, r *http.Request) {
	top, err := s.db.SortedSet("board").Reverse().Slice(r.Context(), 0, 9)
	var board string
	for i, member := range top {
		board += fmt.Sprintf("%d. %s %g\n", i+1, member.Name, member.Score)
	}
	reply(w, board, err)
}

func (s service) showRole(w http.ResponseWriter, r *http.Request) {
	var role string
	err := s.db.QueryRow(r.Context(), "SELECT role FROM sett_nodes WHERE self").Scan(&role)
	reply(w, role, err)
}

func reply(w http.ResponseWriter, text string, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, text)
}
