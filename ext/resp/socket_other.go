//go:build !linux || race

package resp

import (
	"io"
	"net"
)

func readerOf(conn net.Conn) io.Reader { return conn }
