// Package etcd lets a program's nodes form a cluster through etcd. Import it for its effect:
//
//	import _ "github.com/settdb/sett/ext/etcd"
//
//	db, err := sett.Open("data?cluster=etcd://host1:2379,host2:2379/shop&listen=host1:7000&secret_file=secret&archive=s3://bucket/shop")
//
// A cluster keeps all its keys under /sett/NAME/, so an etcd user needs to read and write only that prefix.
package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
	_ "github.com/settdb/sett/internal/route" // which makes a node of a database
)

func init() { coord.Register("etcd", dial) }

// A coordinator is one node's view of one cluster.
type coordinator struct {
	options coord.Options
	keys    keys
	conn    *conn
	// tasks renew and revoke leases. They stop before conn does, since revoking needs it.
	tasks        *tasks
	announcement announcement
}

// dial only checks the options. The first call connects.
func dial(_ context.Context, options coord.Options) (coord.Coordinator, error) {
	switch {
	case options.Name == "" || strings.Contains(options.Name, "/"):
		return nil, fmt.Errorf("a cluster's name must not be empty or hold a slash, as %q does", options.Name)
	case options.Lease <= 0 || options.Budget <= 0:
		return nil, errors.New("a cluster's lease and budget must be above zero")
	}
	conn, err := newConn(options)
	if err != nil {
		return nil, err
	}
	return &coordinator{options: options, keys: keysOf(options.Name), conn: conn, tasks: newTasks()}, nil
}

func (c *coordinator) Close() error {
	c.tasks.stop()
	c.conn.close()
	return nil
}

func (c *coordinator) Identity(ctx context.Context) (coord.Identity, error) {
	found, err := c.conn.read(ctx, clientv3.OpGet(c.keys.identity))
	if err != nil {
		return coord.Identity{}, err
	}
	return decodeIdentity(found)
}

func (c *coordinator) Found(ctx context.Context, proposed coord.Identity) (coord.Identity, error) {
	encoded, err := json.Marshal(storedIdentity{Layout: layout, Identity: proposed})
	if err != nil {
		return coord.Identity{}, err
	}
	// Looking first lets a node join while etcd is full, when it refuses any transaction that holds a put.
	if identity, err := c.Identity(ctx); !errors.Is(err, coord.ErrNoCluster) {
		return identity, err
	}
	found, err := c.conn.transact(ctx, clientv3.OpTxn(
		[]clientv3.Cmp{absent(c.keys.identity)},
		[]clientv3.Op{
			clientv3.OpPut(c.keys.identity, string(encoded)),
			clientv3.OpPut(c.keys.head, encode(head{End: proposed.Start})),
			clientv3.OpPut(c.keys.trimmed, encode(trimPoint{Number: proposed.Start.Number})),
			clientv3.OpPut(c.keys.note, encode(stamp{})),
			clientv3.OpPut(c.keys.terms, ""),
		},
		[]clientv3.Op{clientv3.OpGet(c.keys.identity)},
	))
	switch {
	case err != nil:
		return coord.Identity{}, err
	case found.Succeeded:
		return proposed, nil
	}
	return decodeIdentity(found)
}

// A storedIdentity also says how the cluster's other keys are laid out.
type storedIdentity struct {
	Layout int
	coord.Identity
}

func decodeIdentity(found answer) (coord.Identity, error) {
	var stored storedIdentity
	pair := found.first(0)
	if pair == nil {
		return coord.Identity{}, coord.ErrNoCluster
	}
	if err := json.Unmarshal(pair.Value, &stored); err != nil {
		return coord.Identity{}, malformed(pair)
	}
	if stored.Layout != layout {
		return coord.Identity{}, fmt.Errorf("the cluster's keys in etcd have layout %d, and this release knows only layout %d", stored.Layout, layout)
	}
	return stored.Identity, nil
}

func (c *coordinator) End(ctx context.Context) (coord.Mark, error) {
	found, err := c.conn.read(ctx, clientv3.OpGet(c.keys.head))
	if err != nil {
		return coord.Mark{}, err
	}
	h, err := decode[head](found.first(0))
	return h.End, err
}

func absent(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), "=", 0) }
