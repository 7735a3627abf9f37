// Package s3 lets a Sett database keep its archive in Amazon S3, or in another server that speaks S3's protocol.
//
// A program imports it for its side effect, and names a bucket in its data source name:
//
//	import _ "github.com/settdb/sett/ext/s3"
//
//	db, err := sett.Open("shop?archive=s3://backups/shop")
//
// The endpoint, the region and the credentials come from the usual AWS variables and the shared credentials file.
// It talks to that endpoint only, and never to a metadata service. docs/archive.md has the variables and the permissions.
package s3

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/settdb/sett/internal/archive/bucket"
)

// The archive repeats a call that fails, so a call here makes each request once. The exception is an upload in
// parts (multipart.go), whose body cannot be read again. What this package adds to minio-go is distrust: no cut or
// stalled answer passes for a whole one (transport.go, read.go), and no text from a server gets into an error (errors.go).

func init() {
	bucket.Register("s3", func(u *url.URL) (bucket.Bucket, error) { return open(u, usualLimits) })
}

// maxPrefix leaves half of the 1,024 bytes of a key to the archive's own names.
const maxPrefix = 512

// limits are the sizes and times that a test makes smaller.
type limits struct {
	firstPart      int64         // the size of an upload's first parts
	stall          time.Duration // how long a connection may move no byte
	firstPause     time.Duration // the wait before a step of an upload is first repeated
	abandonedAfter time.Duration // how long an upload may get no part before it counts as dead
}

var usualLimits = limits{firstPart: 8 << 20, stall: 20 * time.Second, firstPause: 100 * time.Millisecond, abandonedAfter: 24 * time.Hour}

func open(u *url.URL, limits limits) (bucket.Bucket, error) {
	root, err := parseLocation(u)
	if err != nil {
		return nil, err
	}
	endpoint, err := chosenEndpoint()
	if err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := newTransport(secure, limits.stall)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      chosenCredentials(),
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Secure:     secure,
		Transport:  transport,
		MaxRetries: 1, // It counts the first try.
	})
	if err != nil {
		return nil, errBadEndpoint
	}
	return &folder{client: client, transport: transport, bucket: u.Host, root: root, limits: limits, probing: make(chan struct{}, 1)}, nil
}

// parseLocation checks s3://bucket/prefix, and returns what all keys start with: nothing, or the prefix and a slash.
func parseLocation(u *url.URL) (root string, err error) {
	prefix := strings.TrimPrefix(strings.TrimSuffix(u.Path, "/"), "/")
	switch {
	case s3utils.CheckValidBucketName(u.Host) != nil:
		return "", errors.New("the archive's URL has no valid name of a bucket: write s3://bucket/prefix")
	case s3utils.IsS3ExpressBucket(u.Host):
		return "", errors.New("an archive cannot be in a directory bucket, which does not list its objects in order")
	case prefix == "":
		return "", nil
	case len(prefix) > maxPrefix:
		return "", errors.New("the prefix in the archive's URL is longer than 512 bytes")
	case !fs.ValidPath(prefix) || prefix == "." || strings.ContainsFunc(prefix, unicode.IsControl):
		// Servers and proxies differ in whether they tidy such a path, so two prefixes could be one.
		return "", errors.New(`the prefix in the archive's URL must be UTF-8, with no control character, and no part that is empty, "." or ".."`)
	}
	return prefix + "/", nil
}

// errBadEndpoint does not quote the variable, which may hold a password.
var errBadEndpoint = errors.New("AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL must be https://HOST[:PORT] or http://HOST[:PORT], with no user or path")

func chosenEndpoint() (*url.URL, error) {
	// For Amazon's own name, minio-go goes to the host of the bucket's region.
	u, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" ||
		u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errBadEndpoint
	}
	return u, nil
}
