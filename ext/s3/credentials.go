package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/settdb/sett/internal/archive/bucket"
)

// chosenCredentials returns the keys in the environment, or else those in the shared credentials file.
//
// minio-go's own providers do not fit. They send unsigned requests when they find no keys, their errors may
// quote a line of the file, and a profile can make them run a program, which no context stops.
func chosenCredentials() *credentials.Credentials {
	home, _ := os.UserHomeDir()
	found := keys{
		id: os.Getenv("AWS_ACCESS_KEY_ID"), secret: os.Getenv("AWS_SECRET_ACCESS_KEY"), token: os.Getenv("AWS_SESSION_TOKEN"),
		file: os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), profile: cmp.Or(os.Getenv("AWS_PROFILE"), "default"),
	}
	if found.file == "" && home != "" {
		found.file = filepath.Join(home, ".aws", "credentials")
	}
	return credentials.New(found)
}

// keys is a credentials.Provider.
type keys struct {
	id, secret, token string
	file, profile     string
}

// IsExpired has the file read for each request, so that another program can renew short-lived keys in it.
func (keys) IsExpired() bool { return true }

func (k keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k keys) Retrieve() (credentials.Value, error) {
	var trouble string
	switch {
	case k.id == "" && k.secret == "":
		trouble = k.readFile()
	case k.id == "" || k.secret == "":
		trouble = "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"
	}
	if trouble != "" {
		return credentials.Value{}, fmt.Errorf("%w: no credentials for S3: %s", bucket.ErrRefused, trouble)
	}
	return credentials.Value{AccessKeyID: k.id, SecretAccessKey: k.secret, SessionToken: k.token, SignerType: credentials.SignatureV4}, nil
}

// readFile fills in the keys, or says why it cannot.
func (k *keys) readFile() (trouble string) {
	text, err := os.ReadFile(k.file)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write a shared credentials file (there is none at %q)", k.file)
	}
	if err != nil {
		return err.Error()
	}
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, text)
	if err != nil { // The parser's message quotes the line, and so perhaps a secret.
		return fmt.Sprintf("the credentials file %q is malformed", k.file)
	}
	profile := file.Section(k.profile).KeysHash()
	k.id, k.secret, k.token = profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]
	if k.id == "" || k.secret == "" {
		return fmt.Sprintf("the profile %q in %q needs aws_access_key_id and aws_secret_access_key", k.profile, k.file)
	}
	return ""
}
