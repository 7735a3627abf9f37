package s3

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/s3test"
)

// everyCall makes each of a bucket's calls, the ones that only read first, and yields its error.
func everyCall(ctx context.Context, b bucket.Bucket) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		_, openErr := read(ctx, b, "name", 0)
		_, listErr := b.List(ctx, "", "", 10)
		_ = yield("Open", openErr) && yield("List", listErr) && yield("Sweep", b.Sweep(ctx)) &&
			yield("Delete", b.Delete(ctx, []string{"name"})) && yield("Create", create(ctx, b, "name", []byte("content")))
	}
}

func TestBadURLsAreRefused(t *testing.T) {
	r := newRig(t, small)
	for address, want := range map[string]string{
		"s3:///db":                                 "name of a bucket",
		"s3://a/db":                                "name of a bucket",
		"s3://fast--usw2-az1--x-s3/db":             "directory bucket",
		"s3://archive/a//b":                        "empty",
		"s3://archive//a":                          "empty",
		"s3://archive/a/../b":                      `".."`,
		"s3://archive/.":                           `"."`,
		"s3://archive/a%0Ab":                       "control character",
		"s3://archive/%FF":                         "UTF-8",
		"s3://archive/" + strings.Repeat("x", 513): "512 bytes",
	} {
		if _, _, err := bucket.Open(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
	for address, want := range map[string]string{"s3://archive": "a", "s3://archive/": "b", "s3://archive/x/y": "x/y/c", "s3://archive/x/y/": "x/y/d"} {
		b, _, err := bucket.Open(address)
		check(t, err)
		check(t, errors.Join(create(t.Context(), b, want[len(want)-1:], []byte("content")), b.Close()))
		r.fake.with(func() {
			if r.fake.objects[want] == nil {
				t.Errorf("%s made no key %s", address, want)
			}
		})
	}
}

func TestBadEndpointsAreRefusedWithoutQuoting(t *testing.T) {
	for _, endpoint := range []string{"127.0.0.1:1", "ftp://127.0.0.1:1", "http://", "http://me:hunter2@127.0.0.1:1",
		"http://127.0.0.1:hunter2/x", "http://127.0.0.1:1/hunter2", "http://127.0.0.1:1?key=hunter2"} {
		s3test.Setenv(t, endpoint)
		if _, _, err := bucket.Open("s3://archive"); !errors.Is(err, errBadEndpoint) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", endpoint, err)
		}
	}
}

// signature returns what a listing's request says of its sender.
func (r rig) signature(t *testing.T, b bucket.Bucket) (text string) {
	t.Helper()
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		text = r.Header.Get("Authorization") + " token=" + r.Header.Get("X-Amz-Security-Token")
		return s3test.Fault{}
	})
	_, err := b.List(t.Context(), "", "", 1)
	check(t, err)
	r.proxy.Inflict(nil)
	return text
}

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	r, file := newRig(t, small), filepath.Join(t.TempDir(), "credentials")
	write := func(token string) {
		check(t, os.WriteFile(file, []byte("[default]\naws_access_key_id = FIRST\naws_secret_access_key = a\n"+
			"[other] ; a comment\naws_access_key_id=SECOND\naws_secret_access_key=b\naws_session_token="+token), 0o600))
	}
	write("old;#=")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	var b bucket.Bucket
	// Each step keeps the variables of those before it.
	for _, step := range []struct{ variables, want string }{
		{"", "Credential=" + s3test.AccessKey + "/"},
		{"AWS_SESSION_TOKEN=abc", "token=abc"},
		{"AWS_DEFAULT_REGION=sa-east-1 AWS_REGION=ap-south-1", "/ap-south-1/s3/"},
		{"AWS_REGION=", "/sa-east-1/s3/"},
		{"AWS_DEFAULT_REGION=", "/eu-north-1/s3/"}, // as the server says
		{"AWS_ENDPOINT_URL_S3=" + r.proxy.URL + " AWS_ENDPOINT_URL=" + serve(t, http.NotFoundHandler()), "Credential="},
		{"AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=", "Credential=FIRST/"},
		{"AWS_PROFILE=other", "token=old;#="},
	} {
		for variable := range strings.FieldsSeq(step.variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		b = openAt(t, s3test.Bucket, small)
		if got := r.signature(t, b); !strings.Contains(got, step.want) {
			t.Errorf("%s: the request has %q, want %q", step.variables, got, step.want)
		}
	}
	write("renewed")
	if got := r.signature(t, b); !strings.HasSuffix(got, "token=renewed") {
		t.Errorf("after the file has changed, the request has %q", got)
	}
}

func TestNoRequestGoesOutWithoutCredentials(t *testing.T) {
	for _, c := range []struct{ secret, file, want string }{
		{want: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
		{secret: "hunter2", want: "only one of"},
		{file: "[default]\nhunter2", want: "is malformed"},
		{file: "[default]\naws_secret_access_key = hunter2", want: "needs aws_access_key_id"},
		{file: "[other]\naws_access_key_id = A\naws_secret_access_key = hunter2", want: `the profile "default"`},
	} {
		r := newRig(t, small)
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		t.Setenv("AWS_SECRET_ACCESS_KEY", c.secret)
		if c.file != "" {
			check(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(c.file), 0o600))
		}
		for call, err := range everyCall(t.Context(), openAt(t, s3test.Bucket, small)) {
			wantError(t, err, bucket.ErrRefused, c.want)
			if errors.Is(err, fs.ErrNotExist) || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("%s: %v", call, err)
			}
		}
		if requests := r.proxy.Requests(); len(requests) > 0 {
			t.Errorf("%s: sent %v", c.want, requests)
		}
	}
}

func TestRefusalsAreToldFromOutages(t *testing.T) {
	for _, c := range []struct {
		status        int
		body, refusal string
	}{
		{403, errorDocument("InvalidAccessKeyId"), "does not know the access key"},
		{403, errorDocument("AccessDenied"), "lack this permission"},
		{403, errorDocument("RequestTimeTooSkewed"), "clock"},
		{403, "<html>No.</html>", "Forbidden"},
		{400, errorDocument("ExpiredToken"), "has expired"},
		{301, errorDocument("PermanentRedirect"), "AWS_REGION"},
		{404, errorDocument("NoSuchBucket"), "the bucket does not exist"},
		{404, "<html>No such site.</html>", ""},
		{404, "<Error><Code>NoSuch", ""},
		{409, errorDocument("ConditionalRequestConflict"), ""},
		{502, "", ""},
		{503, errorDocument("SlowDown"), ""},
	} {
		t.Run(fmt.Sprint(c.status, c.body), func(t *testing.T) {
			s3test.Setenv(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			})))
			b := openAt(t, s3test.Bucket, small)
			for _, err := range everyCall(t.Context(), b) {
				if c.refusal == "" {
					wantOutage(t, err)
				} else {
					wantError(t, err, bucket.ErrRefused, c.refusal)
				}
			}
		})
	}
}

func TestErrorsHoldNothingThatTheServerQuotes(t *testing.T) {
	const token = "sessiontoken"
	for name, echo := range map[string]func(w http.ResponseWriter, request string){
		"in a message": func(w http.ResponseWriter, request string) {
			w.WriteHeader(403)
			fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message><![CDATA[%s]]></Message></Error>", request)
		},
		"in a code": func(w http.ResponseWriter, _ string) { refuse(w, 400, s3test.AccessKey) },
		"in a page": func(w http.ResponseWriter, request string) { http.Error(w, "\x1b[2J"+request, 400) },
		"in place of HTTP": func(w http.ResponseWriter, request string) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n", strings.Join(strings.Fields(request), "_"))
			conn.Close()
		},
	} {
		s3test.Setenv(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			echo(w, string(must(httputil.DumpRequest(r, false))))
		})))
		t.Setenv("AWS_SESSION_TOKEN", token)
		for call, err := range everyCall(t.Context(), openAt(t, s3test.Bucket, small)) {
			for _, secret := range []string{s3test.AccessKey, s3test.SecretKey, token, "Signature=", "\x1b"} {
				if err == nil || strings.Contains(err.Error(), secret) {
					t.Errorf("%s, %s: %q", name, call, err)
				}
			}
		}
	}
}

func TestTLSNeedsATrustedCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(newFake())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	s3test.Setenv(t, server.URL)
	wantError(t, create(t.Context(), openAt(t, s3test.Bucket, small), "name", nil), nil, "certificate")

	file := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("SSL_CERT_FILE", file)
	b := openAt(t, s3test.Bucket, small)
	check(t, stream(t.Context(), b, "name", randomBytes(250)))
	wantContent(t, b, "name", randomBytes(250))
}
