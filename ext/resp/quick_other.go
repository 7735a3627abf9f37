//go:build !unix

package resp

import "net"

// A quickWriter writes nothing here, so every reply goes through the backlog.
type quickWriter struct{}

func newQuickWriter(net.Conn) *quickWriter { return nil }
func (*quickWriter) write([]byte) int      { return 0 }
