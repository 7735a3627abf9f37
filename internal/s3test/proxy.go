package s3test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/iotest"
	"time"
)

// A Fault is what the proxy does to one request. The zero Fault passes it on unharmed.
type Fault struct {
	Kind Kind
	// Size, from 0 to 1, is how much of a body passes before a cut or a stall, or how much of maxDelay a delay takes.
	Size float64
}

// A Kind names a way in which a request goes wrong.
type Kind string

// The kinds of faults. Where the client gets no whole answer, its connection is closed.
const (
	DropRequest Kind = "dropped request" // The server sees nothing.
	CutRequest  Kind = "cut request"     // The server sees the start of the body.
	LateRequest Kind = "late request"    // The client is cut off at once, and the server gets the request after a delay.
	Refuse      Kind = "refusal"         // The server sees nothing, and the client is told to slow down.
	Delay       Kind = "delay"
	DropAnswer  Kind = "dropped answer" // The server does the work, and the client never hears of it.
	CutAnswer   Kind = "cut answer"
	// CutQuietly cuts an answer that states no length, so that HTTP itself sees nothing wrong.
	CutQuietly Kind = "quietly cut answer"
	// The stalls last until the client gives up.
	StallRequest Kind = "stalled request"
	StallAnswer  Kind = "stalled answer"
)

// PassingKinds are the kinds that end by themselves, which leaves out the stalls.
var PassingKinds = []Kind{DropRequest, CutRequest, LateRequest, Refuse, Delay, DropAnswer, CutAnswer, CutQuietly}

const maxDelay = 300 * time.Millisecond

// A Plan chooses each request's fault. The proxy calls it for one request at a time.
type Plan func(*http.Request) Fault

// Randomly gives a share of the requests a fault of one of the PassingKinds.
// The seed fixes the sequence of faults, though not the order in which concurrent requests meet it.
func Randomly(seed uint64, share float64) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(*http.Request) Fault {
		if random.Float64() >= share {
			return Fault{}
		}
		return Fault{Kind: PassingKinds[random.IntN(len(PassingKinds))], Size: random.Float64()}
	}
}

// A Proxy stands between an S3 client and its server.
type Proxy struct {
	URL string

	target    string
	transport *http.Transport
	closed    context.Context
	underWay  sync.RWMutex // each request holds it for reading

	mu       sync.Mutex
	plan     Plan
	faults   map[Kind]int
	requests map[string]int
}

// NewProxy starts a proxy to the server at the URL target. It does no harm until Inflict is called, and ends with the test.
func NewProxy(t testing.TB, target string) *Proxy {
	closed, markClosed := context.WithCancel(context.Background())
	p := &Proxy{
		target: target, closed: closed, faults: map[Kind]int{}, requests: map[string]int{},
		transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 16},
	}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	p.URL = server.URL
	t.Cleanup(func() {
		markClosed()
		server.Close()
		p.Settle()
		p.transport.CloseIdleConnections()
	})
	return p
}

// Inflict sets the plan for the requests to come. With nil they pass unharmed.
func (p *Proxy) Inflict(plan Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan = plan
}

// Settle waits until the server has dealt with the requests that are under way, whose clients may be long gone.
func (p *Proxy) Settle() {
	p.underWay.Lock()
	defer p.underWay.Unlock()
}

// Faults counts the faults so far.
func (p *Proxy) Faults() map[Kind]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.faults)
}

// Requests counts the requests so far, by their Operation.
func (p *Proxy) Requests() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.requests)
}

// Operation returns the name that S3's reference has for a request, such as "UploadPart".
// It knows only those that ext/s3 makes.
func Operation(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("location"):
		return "GetBucketLocation"
	case query.Has("list-type"):
		return "ListObjectsV2"
	case query.Has("delete"):
		return "DeleteObjects"
	case query.Has("uploads") && r.Method == http.MethodGet:
		return "ListMultipartUploads"
	case query.Has("uploads"):
		return "CreateMultipartUpload"
	case query.Has("uploadId"):
		return map[string]string{"GET": "ListParts", "PUT": "UploadPart", "POST": "CompleteMultipartUpload", "DELETE": "AbortMultipartUpload"}[r.Method]
	}
	return map[string]string{"PUT": "PutObject", "GET": "GetObject"}[r.Method]
}

func (p *Proxy) choose(r *http.Request) (fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests[Operation(r)]++
	if p.plan != nil {
		fault = p.plan(r)
	}
	if fault.Kind != "" {
		p.faults[fault.Kind]++
	}
	return fault
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.underWay.RLock()
	release := p.underWay.RUnlock
	defer func() { release() }()
	fault := p.choose(r)
	delay := time.Duration(fault.Size * float64(maxDelay))
	start := func(body []byte) []byte { return body[:int(fault.Size*float64(len(body)))] }
	body, err := io.ReadAll(r.Body)
	if err != nil {
		hangUp()
	}
	var sent io.Reader = bytes.NewReader(body)
	switch fault.Kind {
	case DropRequest:
		hangUp()
	case StallRequest:
		p.stall(r)
	case Refuse:
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>")
		return
	case LateRequest:
		r, release = r.Clone(p.closed), func() {}
		time.AfterFunc(delay, func() {
			defer p.underWay.RUnlock()
			_, _, _ = p.forward(r, sent) // Nobody waits for the answer.
		})
		hangUp()
	case CutRequest:
		if len(body) > 0 {
			_, _, _ = p.forward(r, io.MultiReader(bytes.NewReader(start(body)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		hangUp()
	case Delay:
		time.Sleep(delay)
	}

	answer, body, err := p.forward(r, sent)
	if err != nil || fault.Kind == DropAnswer {
		hangUp()
	}
	maps.Copy(w.Header(), answer.Header)
	if fault.Kind == CutQuietly {
		w.Header().Del("Content-Length")
	}
	w.WriteHeader(answer.StatusCode)
	if fault.Kind != CutAnswer && fault.Kind != CutQuietly && fault.Kind != StallAnswer {
		_, _ = w.Write(body) // A client that has gone is not the proxy's concern.
		return
	}
	_, _ = w.Write(start(body))
	_ = http.NewResponseController(w).Flush()
	switch fault.Kind {
	case CutAnswer:
		hangUp()
	case StallAnswer:
		p.stall(r)
	}
}

// forward sends a request on with its Host header unchanged, since the signature covers that.
// As on a real network, the request goes on even if its client has gone.
func (p *Proxy) forward(r *http.Request, body io.Reader) (*http.Response, []byte, error) {
	if r.ContentLength == 0 {
		body = nil
	}
	request, err := http.NewRequestWithContext(p.closed, r.Method, p.target+r.RequestURI, body)
	if err != nil {
		return nil, nil, err
	}
	request.Host, request.Header, request.ContentLength = r.Host, r.Header, r.ContentLength
	answer, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	return answer, content, err
}

func (p *Proxy) stall(r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-p.closed.Done():
	}
	hangUp()
}

// hangUp ends the handler and closes the client's connection.
func hangUp() { panic(http.ErrAbortHandler) }
