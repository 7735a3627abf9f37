// Package bucket is the place where an archive keeps its objects: a folder, or whatever
// an extension has registered for a URL's scheme. An object is made once, whole, and never changes.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
)

var (
	// ErrRefused marks an answer that waiting will not change, such as to wrong credentials
	// or for an S3 bucket that does not exist. Any other error counts as an outage.
	ErrRefused = errors.New("the archive refuses access")
	// ErrNoFolder says that a folder bucket's own folder is absent. It may be new, or on a disk that is away.
	ErrNoFolder = errors.New("the archive's folder does not exist")
)

// MaxPage is the highest limit that List is given.
const MaxPage = 1000

// An Object is an entry of a listing.
type Object struct {
	Name string
	Size int64
}

// A Bucket is safe for concurrent use. Names are relative to its URL, and are made of
// lower-case letters, digits and "-", in parts that "/" separates. No name is the folder of another.
//
// Every call sees all that earlier calls have done, and ends soon after its context. No error holds
// a credential. A bucket need not retry, since the archive does.
type Bucket interface {
	// Create durably stores all of body under a name that is free, or else returns fs.ErrExist. Nobody
	// sees a part of it. size is body's length, and body is then an io.Seeker too; or it is -1, and
	// body may be larger than memory. If body fails, nothing is stored. After any other error the
	// object may be there or appear later, and fs.ErrExist may be the answer to the call's own first try.
	Create(ctx context.Context, name string, body io.Reader, size int64) error
	// Open reads an object from an offset that is zero or inside it. It returns fs.ErrNotExist only if the
	// bucket was reached and has no such object. A read that is cut short ends with another error than io.EOF.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// List returns the first objects, in byte order, whose names start with prefix and are above
	// after. It returns fewer than limit only if there are no more. A prefix is empty or ends with "/".
	List(ctx context.Context, prefix, after string, limit int) ([]Object, error)
	// Delete removes up to MaxPage objects, in any order. An absent one is no error.
	Delete(ctx context.Context, names []string) error
	// Sweep frees what is left of uploads whose process died.
	Sweep(ctx context.Context) error
	// Close frees idle connections.
	Close() error
}

// An Opener checks a URL, which has no user or password, and makes its bucket. It sends no request.
type Opener func(*url.URL) (Bucket, error)

var openers sync.Map // of schemes to Openers

// Register makes Open use an opener for a scheme. An extension calls it when it is imported.
func Register(scheme string, open Opener) { openers.Store(scheme, open) }

// Open returns the bucket of a URL, and the URL as messages may show it. Its own
// errors quote no more than the scheme, since a mistaken URL may hold a secret anywhere.
func Open(address string) (b Bucket, shown string, err error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme == "" || u.Opaque != "":
		return nil, "", errors.New("the archive's URL is malformed: write file:///path or s3://bucket/prefix, with no credentials")
	case u.User != nil || strings.Contains(u.Host, ":") || u.RawQuery != "" || u.Fragment != "":
		// A password with a slash in it parses as a port and a path.
		return nil, "", errors.New("the archive's URL may have no user, password, port, query or fragment: S3's endpoint and credentials come from the AWS variables")
	}
	registered, found := openers.Load(u.Scheme)
	switch {
	case found:
		b, err = registered.(Opener)(u)
	case u.Scheme == "file":
		b, err = openFolder(u)
	case u.Scheme == "s3":
		err = errors.New(`an archive on S3 needs import _ "github.com/settdb/sett/ext/s3"`)
	default:
		err = fmt.Errorf("the archive's URL has the unknown scheme %q: use file or s3", u.Scheme)
	}
	return b, u.String(), err
}
