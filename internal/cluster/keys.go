package cluster

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/commitlog"
)

// keys hide an encrypted database from the coordinator, which others may be able to read. That covers the
// entries' checksums too, since whoever has the checksum of a row can test guesses at it.
type keys struct {
	cluster       string
	encrypted     bool
	sealing, sums []byte
}

func newKeys(cluster string, key []byte) keys {
	return keys{cluster, key != nil, derive(key, "sealing", cluster), derive(key, "sums", cluster)}
}

// derive makes bytes that are of use for one purpose in one cluster, and tell nothing of the secret.
func derive(secret []byte, purpose, cluster string) []byte {
	return digest(secret, []byte("sett cluster "+purpose+" "+cluster))
}

func digest(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// The ways in which a node may not fit a cluster.
var (
	// ErrSecret refuses a node whose secret is not the cluster's.
	ErrSecret = errors.New("the secret is not the cluster's")
	// ErrForeign refuses a folder or an archive that is not the cluster's.
	ErrForeign = errors.New("it does not belong to this cluster")
	// ErrForgotten says that the coordinator lacks commits which it once had.
	ErrForgotten = errors.New("etcd has lost the cluster's keys, or was rolled back")
)

// details are what an identity holds besides the secret's verifier.
type details struct {
	// Version is that of all that nodes put in the coordinator.
	Version int
	// KeyVerifier is nil unless the database is encrypted.
	KeyVerifier []byte
	// StartTime is that of the identity's Start.
	StartTime int64
}

const detailsVersion = 1

func keyVerifier(key []byte, cluster string) []byte {
	if key == nil {
		return nil
	}
	return derive(key, "key verifier", cluster)
}

func secretVerifier(secret []byte, cluster string) []byte {
	return derive(secret, "secret verifier", cluster)
}

// checkKey says how a node's key differs from the cluster's.
func (d details) checkKey(key []byte, cluster string) error {
	switch {
	case hmac.Equal(d.KeyVerifier, keyVerifier(key, cluster)):
		return nil
	case key == nil:
		return fmt.Errorf("%w: the cluster's database is encrypted, and this node has no key", sqlerr.ErrKey)
	case d.KeyVerifier == nil:
		return fmt.Errorf("%w: the cluster's database is not encrypted", sqlerr.ErrKey)
	}
	return fmt.Errorf("%w: it is not that of the cluster's database", sqlerr.ErrKey)
}

// mark returns a position as the coordinator knows it.
func (k keys) mark(p commitlog.Position) coord.Mark {
	return coord.Mark{Number: p.Number, Sum: binary.BigEndian.Uint64(digest(k.sums, binary.BigEndian.AppendUint64(nil, p.Sum)))}
}

const saltSize = 16

// cipherOf returns the cipher of one record. Each has a key of its own, so the nonce is always zero. Random nonces
// under one key are safe for 2^32 records, which a busy cluster writes in two months.
func (k keys) cipherOf(salt []byte) (_ cipher.AEAD, nonce []byte) {
	block, _ := aes.NewCipher(digest(k.sealing, salt)) // both fail only for a wrong size
	aead, _ := cipher.NewGCM(block)
	return aead, make([]byte, aead.NonceSize())
}

func (k keys) seal(e commitlog.Entry) coord.Record {
	r := coord.Record{Number: e.Number, Part: e.Part, Last: e.Last, Sum: k.mark(e.Position()).Sum, Data: e.Append(nil)}
	if k.encrypted {
		salt := make([]byte, saltSize)
		rand.Read(salt)
		aead, nonce := k.cipherOf(salt)
		r.Data = aead.Seal(slices.Clone(salt), nonce, r.Data, nil)
	}
	return r
}

// unseal returns entries that may share the records' memory.
func (k keys) unseal(records []coord.Record) ([]commitlog.Entry, error) {
	entries := make([]commitlog.Entry, len(records))
	for i, r := range records {
		var err error
		if entries[i], err = k.unsealOne(r); err != nil {
			return nil, fmt.Errorf("part %d of commit %d in the cluster's log cannot be read: %w", r.Part, r.Number, err)
		}
	}
	return entries, nil
}

func (k keys) unsealOne(r coord.Record) (e commitlog.Entry, err error) {
	data := r.Data
	if k.encrypted {
		if len(data) < saltSize {
			return e, errors.New("it is not sealed")
		}
		aead, nonce := k.cipherOf(data[:saltSize])
		if data, err = aead.Open(nil, nonce, data[saltSize:], nil); err != nil {
			return e, err
		}
	}
	// The next entry would show a change too, but only after this one had been applied.
	if e, err = commitlog.Decode(data); err == nil && k.mark(e.Position()) != (coord.Mark{Number: r.Number, Sum: r.Sum}) {
		err = errors.New("its checksum is wrong")
	}
	return e, err
}
