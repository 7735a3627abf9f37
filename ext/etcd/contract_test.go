package etcd

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/cluster/coord/coordtest"
	"github.com/settdb/sett/internal/etcdtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	coordtest.Run(t, func(*testing.T) coord.Dialer {
		return func(ctx context.Context, options coord.Options) (coord.Coordinator, error) {
			options.Endpoints = servers.Endpoints()
			return coord.Dial(ctx, "etcd", options)
		}
	})
}

// A lease of this length never runs out in a test, however slow the machine.
const longLease = 10 * time.Minute

func clusterAt(t *testing.T, lease time.Duration, endpoints ...string) coordtest.Cluster {
	return coordtest.Cluster{T: t, Dial: dial, Options: coord.Options{Endpoints: endpoints, Name: "test", Lease: lease, Budget: coord.DefaultBudget}}
}
