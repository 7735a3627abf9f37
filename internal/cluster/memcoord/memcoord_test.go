package memcoord

import (
	"testing"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/cluster/coord/coordtest"
)

func TestContract(t *testing.T) {
	coordtest.Run(t, func(*testing.T) coord.Dialer { return New().Link().Dial })
}
