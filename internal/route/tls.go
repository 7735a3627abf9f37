package route

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"time"
)

// Every node derives the same key pair from the secret, and signs a certificate with it. Each side shows that certificate and trusts
// no other, so the handshake proves to both that the other has the secret, and nobody has certificates to issue or renew.

const (
	// peerName is the name in the certificate. It stands for any node.
	peerName         = "node.sett.invalid"
	handshakeTimeout = 5 * time.Second
)

// deriveTLS returns the configuration of both sides. The cluster's identity goes into the key,
// so a node cannot write to another cluster that has the same secret and has come to use its primary's address.
func deriveTLS(secret []byte, clusterID string) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, secret, []byte(clusterID), "sett: TLS between nodes", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{peerName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: certificate}},
		RootCAs:      trusted, ServerName: peerName, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
	}, nil
}

// secure completes the handshake of a connection that tls.Server or tls.Client has wrapped, or else closes it.
func secure(ctx context.Context, conn *tls.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = conn.NetConn().Close() // the first error says more
		return nil, err
	}
	return securedConn{conn}, nil
}

type securedConn struct{ *tls.Conn }

// Close sends no last alert, which could wait for a peer that has stopped reading. The protocol inside knows where its messages end.
func (c securedConn) Close() error { return c.NetConn().Close() }
