package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/settings"
)

// A client in another process is a guest. It gets a DB of its own on the engine, with the options of its own data source
// name, so its sessions behave as they would in its own process. Only the Go functions are those of the DB that admits it.

// An ID is equal for the DBs that share an engine.
type ID struct{ engine *engine }

// ID identifies the DB's engine.
func (db *DB) ID() ID { return ID{db.engine} }

// BusyTimeout returns that of the store, which its first opener has set.
func (db *DB) BusyTimeout() time.Duration { return db.engine.facts.BusyTimeout }

// Admit returns a guest's database. That does not keep the engine open, and may outlive db if another DB does.
func (db *DB) Admit(guest session.Guest) (session.Resumer, error) {
	config, err := dsn.ParseGuest(guest.Options)
	if err != nil {
		return nil, err
	}
	if guest.Afar {
		// Its node may have applied a commit that this primary has yet to hear is logged, and its reads must not go back from that.
		config.Cluster.LocalReads = false
		config.Archive = dsn.Archive{} // which its node may reach by another path
	}
	if facts := db.engine.facts; facts.NoSync && config.NeedsSync {
		return nil, fmt.Errorf("%s is open in another process with sync=off, so it cannot give sync=full", facts.Path)
	}
	if err := db.engine.checkGuest(config); err != nil {
		return nil, err
	}
	config.Settings.Functions, config.Store.Logger = db.config.Settings.Functions, guest.Logger
	admitted := configuredDB(db.engine, config)
	if admitted.guest, admitted.host = &guest, db; db.config.ReadOnly { // which would leave expired rows where they are
		db.engine.sweeper.serve(admitted, config.Settings.Functions)
	}
	return admitted, nil
}

// Resume implements session.Resumer.
func (db *DB) Resume(from session.State) (session.Resumable, error) {
	c := db.connect(false)
	if err := c.Adopt(from); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if from.Feed != "" {
		c.feed = &followedFeed{name: from.Feed, id: catalog.Space(from.FeedID)}
	}
	return c, nil
}

// Adopt implements session.Resumable.
func (c *Conn) Adopt(from session.State) error {
	if from.Pragmas != "" && from.Pragmas != c.pragmas() {
		adopted, tuning, err := dsn.DecodePragmas(from.Pragmas)
		if err != nil {
			return err
		}
		adopted.Functions = c.settings.Functions
		c.settings, c.tuning, c.told = adopted, tuning, &toldPragmas{adopted, from.Pragmas}
	}
	c.state.LastInsertID, c.state.Changes, c.state.TotalChanges = from.LastInsertID, from.Changes, from.TotalChanges
	if from.DataVersion != 0 && from.DataVersion >= c.polled.version { // anything may have been committed since it was asked for
		c.polled.version = from.DataVersion + 1
	}
	return nil
}

// toldPragmas saves encoding a connection's pragmas after each of its statements. The text is empty if it is out of date.
type toldPragmas struct {
	settings settings.Settings
	text     string
}

// State implements session.Resumable.
func (c *Conn) State() session.State {
	state := session.State{
		LastInsertID: c.state.LastInsertID, Changes: c.state.Changes, TotalChanges: c.state.TotalChanges,
		DataVersion: c.polled.version, Temporary: c.mayOwn && c.hasTemporary(), InLine: c.claimant != nil, Watching: len(c.watches.byName) > 0,
	}
	if c.feed != nil {
		state.Feed, state.FeedID = c.feed.name, uint64(c.feed.id)
	}
	if c.told != nil {
		state.Pragmas, state.Compat = c.pragmas(), c.settings.Compat
	}
	if e := c.db.engine; e.term != nil {
		state.Position = e.cluster.node.Position()
	}
	return state
}

// pragmas returns those that outlast the transaction, or nothing if none has been set.
func (c *Conn) pragmas() string {
	if c.told == nil {
		return ""
	}
	lasting := c.settings
	if c.tx != nil {
		lasting.DeferForeignKeys = false
	}
	if c.told.text == "" || c.told.settings != lasting {
		*c.told = toldPragmas{lasting, dsn.EncodePragmas(lasting, c.tuning)}
	}
	return c.told.text
}

// hasTemporary looks at what is committed. If it cannot, it supposes that there are some.
func (c *Conn) hasTemporary() bool {
	has := true
	_ = c.db.engine.workers.view(func(_ kv.Reader, schema *catalog.Schema) error {
		has = schema.HasTemporary(c.owner) || c.db.engine.checkTerm() != nil // the next primary drops them
		return nil
	})
	return has
}
