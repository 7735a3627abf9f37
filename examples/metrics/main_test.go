package main

import (
	"context"
	"encoding/json"
	"expvar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/settdb/sett"
)

// The figures are read as a collector would read them, from the answer of expvar's handler.
func Example() {
	ctx, answer := context.Background(), httptest.NewRecorder()
	err := run(ctx, func() {
		expvar.Handler().ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/debug/vars", nil))
	})
	var vars struct {
		Stats      sett.Stats  `json:"sett"`
		Statements []statement `json:"sett_statements"`
	}
	if err == nil {
		err = json.Unmarshal(answer.Body.Bytes(), &vars)
	}
	if err != nil {
		fmt.Println(err)
	}
	fmt.Println("a sync for each write:", vars.Stats.Syncs >= 4 && vars.Stats.SyncTime > 0)
	fmt.Println("a snapshot is open:", vars.Stats.Snapshots >= 1)
	fmt.Println("the archive works:", !vars.Stats.ArchivedUntil.IsZero() && vars.Stats.ArchiveError == "")
	for _, s := range vars.Statements {
		if strings.HasPrefix(s.Text, "INSERT") {
			fmt.Println(s.Calls, "calls of", s.Text)
		}
	}
	// Output:
	// a sync for each write: true
	// a snapshot is open: true
	// the archive works: true
	// 3 calls of INSERT INTO visits VALUES (?)
}
