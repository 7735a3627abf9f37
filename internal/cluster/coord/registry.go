package coord

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// The values of the options that are left zero.
const (
	DefaultLease  = 3 * time.Second
	DefaultBudget = 256 << 20
)

// Options say which cluster to connect to, and how.
type Options struct {
	Endpoints []string // each is HOST:PORT
	Name      string   // tells apart the clusters that share a service

	// Any of these files turns TLS on. With no CAFile, the system's authorities are trusted.
	CAFile, CertFile, KeyFile string
	User, PasswordFile        string

	// Lease is how long a primary may be silent before it is replaced. etcd rounds it up to whole seconds, and to its own minimum.
	Lease time.Duration
	// Budget bounds the bytes of the log that have not been trimmed.
	Budget int64
	// Compact makes the primary discard the service's history as it trims. That affects everyone who shares the service.
	Compact bool
}

// A Dialer connects to a coordinator. Its context bounds only the connecting.
type Dialer func(context.Context, Options) (Coordinator, error)

var dialers sync.Map // by scheme

// Register makes a scheme of the DSN's cluster option known.
func Register(scheme string, dial Dialer) { dialers.Store(scheme, dial) }

// Dial connects with the dialer that was registered for a scheme, and gives it the options with their defaults filled in.
func Dial(ctx context.Context, scheme string, options Options) (Coordinator, error) {
	registered, _ := dialers.Load(scheme)
	dial, known := registered.(Dialer)
	switch {
	case !known && scheme == "etcd":
		return nil, fmt.Errorf("a cluster on etcd needs this import in the program: _ %q", "github.com/settdb/sett/ext/etcd")
	case !known:
		return nil, fmt.Errorf("a cluster's address must start with etcd://, and %q is not known", scheme)
	}
	options.Lease = cmp.Or(options.Lease, DefaultLease)
	options.Budget = cmp.Or(options.Budget, DefaultBudget)
	return dial(ctx, options)
}
