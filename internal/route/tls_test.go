package route

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
)

func TestOnlyNodesOfOneClusterCompleteAHandshake(t *testing.T) {
	derive := func(secret, cluster string) *tls.Config {
		config, err := deriveTLS([]byte(secret), cluster)
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	own := derive("secret", "cluster")
	// These trust the server, so that it is the server that must refuse.
	anonymous, stranger := own.Clone(), own.Clone()
	anonymous.Certificates, stranger.Certificates = nil, derive("other", "cluster").Certificates
	for name, test := range map[string]struct {
		client *tls.Config
		admits bool
	}{
		"the same":            {derive("secret", "cluster"), true},
		"another secret":      {derive("other", "cluster"), false},
		"another cluster":     {derive("secret", "other"), false},
		"no certificate":      {anonymous, false},
		"another certificate": {stranger, false},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		near, dialErr := net.Dial("tcp", listener.Addr().String())
		far, acceptErr := listener.Accept()
		if err := errors.Join(dialErr, acceptErr, listener.Close()); err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = secure(t.Context(), tls.Client(near, test.client)) }()
		if _, err := secure(t.Context(), tls.Server(far, own)); (err == nil) != test.admits {
			t.Errorf("%s: got %v", name, err)
		}
		_, _ = near.Close(), far.Close()
	}
}
