package s3

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

// maxDocument bounds an answer in XML. A page of 1,000 keys of the greatest length, all escaped, has about 4 MB.
const maxDocument = 16 << 20

// A transport gives up on connections that stall, and checks the answers that minio-go takes on trust.
type transport struct{ *http.Transport }

func newTransport(secure bool, stall time.Duration) (transport, error) {
	t, err := minio.DefaultTransport(secure)
	if err != nil {
		return transport{}, err
	}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: stall}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, stall}, nil
	}
	return transport{t}, nil
}

// A watchedConn fails once no byte has moved for a while. Unlike a limit on a whole request, that lets
// a slow link take as long as it needs. S3 sends white space while it completes a large upload.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also extends the deadline of the Read that net/http has waiting for the answer.
func (c watchedConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// RoundTrip refuses a "200 OK" that does not hold the document that was asked for. S3 may put an error in such an answer,
// and a gateway may put a page of its own. minio-go would read either as an empty listing, and the archive would seem to end there.
func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := t.Transport.RoundTrip(request)
	expected := expectedDocument(request)
	if err != nil || expected == "" || answer.StatusCode != http.StatusOK {
		return answer, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxDocument))
	var document struct {
		XMLName               xml.Name
		Code                  string
		IsTruncated           bool
		NextContinuationToken string
	}
	switch {
	case err != nil:
		return nil, err
	case xml.Unmarshal(text, &document) != nil:
		return nil, errors.New("the answer is cut short, or is not S3's")
	case document.XMLName.Local == "Error":
		return nil, errorInsideOK(document.Code)
	case expected == location && document.XMLName.Local == "CreateBucketConfiguration": // as SeaweedFS wraps it
	case document.XMLName.Local != expected:
		return nil, errors.New("the answer is not S3's")
	case expected == listing && document.IsTruncated && document.NextContinuationToken == request.URL.Query().Get("continuation-token"):
		return nil, errors.New("the listing has more pages, but does not lead to the next")
	}
	answer.Body = io.NopCloser(bytes.NewReader(text))
	return answer, nil
}

const (
	listing  = "ListBucketResult"
	location = "LocationConstraint"
)

// expectedDocument names the root element of a request's answer, or is empty if that needs no check here.
func expectedDocument(request *http.Request) string {
	switch query := request.URL.Query(); {
	case query.Has("list-type"):
		return listing
	case query.Has("delete"):
		return "DeleteResult"
	case query.Has("location"):
		return location
	case query.Has("uploads") && request.Method == http.MethodGet:
		return "ListMultipartUploadsResult"
	case query.Has("uploadId") && request.Method == http.MethodGet:
		return "ListPartsResult"
	case query.Has("uploads"):
		return "InitiateMultipartUploadResult"
	}
	return ""
}
