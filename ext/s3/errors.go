package s3

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"

	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
)

// refusals has advice for each of S3's codes that no repetition will change.
var refusals = map[string]string{
	"InvalidAccessKeyId":           "the server does not know the access key",
	"SignatureDoesNotMatch":        "the secret key is wrong",
	"ExpiredToken":                 "the session token has expired",
	"TokenRefreshRequired":         "the session token has expired",
	"InvalidToken":                 "the session token is wrong",
	"AccessDenied":                 "the credentials are wrong, or lack this permission",
	"RequestTimeTooSkewed":         "this machine's clock is wrong",
	"NoSuchBucket":                 "the bucket does not exist",
	"InvalidBucketName":            "the bucket's name is not valid",
	"AuthorizationHeaderMalformed": "check AWS_REGION and the access key",
	"PermanentRedirect":            "the bucket is in another region: check AWS_REGION",
	"InvalidRegion":                "the bucket is in another region: check AWS_REGION",
	"NotImplemented":               "the server lacks a feature of S3 that the archive needs",
}

// codeShape fits S3's codes, such as NoSuchKey, and no access key.
var codeShape = regexp.MustCompile(`^[A-Z][a-z][A-Za-z]{1,48}$|^X[A-Z][a-z][A-Za-z0-9]{1,48}$`)

// explain gives a request's error the meaning that bucket.Bucket promises.
//
// It keeps an answer's status and code, and drops its message: servers and gateways quote parts of the
// request there, the credentials among them. It wraps nothing else either, lest a failure of the
// network pass for fs.ErrNotExist or for the end of a file.
func (f *folder) explain(ctx context.Context, operation string, err error) error {
	if err == nil || errors.Is(err, bucket.ErrRefused) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	where := fmt.Sprintf("S3's %s at %s", operation, f.client.EndpointURL().Host)
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return fmt.Errorf("%s: %s", where, describeBreak(err))
	}
	code := codeOf(err)
	text := fmt.Sprintf("%s: %s", where, describeAnswer(answer.StatusCode, code))
	switch {
	case refusals[code] != "":
		return fmt.Errorf("%w: %s: %s", bucket.ErrRefused, text, refusals[code])
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w: %s", bucket.ErrRefused, text)
	case answer.StatusCode == http.StatusPreconditionFailed || code == "PreconditionFailed":
		return fmt.Errorf("%s: %w", text, fs.ErrExist)
	case code == "NoSuchKey" && operation == "GetObject":
		return fmt.Errorf("%s: %w", text, fs.ErrNotExist)
	}
	return errors.New(text)
}

// codeOf returns the code in the error document that the server sent, if it sent one. Otherwise minio-go
// guesses a code from the status, and would make NoSuchKey of a gateway's "404 Not Found".
func codeOf(err error) string {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	if answer.XMLName.Local != "Error" || !codeShape.MatchString(answer.Code) {
		return ""
	}
	return answer.Code
}

// errorInsideOK stands for an error that came in the body of a "200 OK".
func errorInsideOK(code string) error {
	return minio.ErrorResponse{XMLName: xml.Name{Local: "Error"}, Code: code, StatusCode: http.StatusOK}
}

func statusOf(err error) int {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	return answer.StatusCode
}

func describeAnswer(status int, code string) string {
	switch {
	case code != "":
		return fmt.Sprintf("%s (status %d)", code, status)
	case status >= http.StatusMultipleChoices:
		return fmt.Sprintf("status %d, %s", status, http.StatusText(status))
	}
	return "the answer is cut short, or is not S3's"
}

// quoted finds what net/http cites of an answer that is not HTTP.
var quoted = regexp.MustCompile(`:? ".*"`)

// describeBreak describes a request that got no whole answer.
func describeBreak(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op != "dial" && errors.Is(err, os.ErrDeadlineExceeded) {
		return "the connection has stalled"
	}
	return quoted.ReplaceAllString(err.Error(), "")
}
