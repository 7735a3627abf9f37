package dsn

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestClusterOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	secret := strings.Repeat("z", shortestSecret)
	for name, content := range map[string]string{"secret": secret + "\n", "short": "zz", "long": strings.Repeat(secret, 1000), "pem": ""} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const (
		cluster, listen, secretFile, archive = "&cluster=etcd://a:1,[::1]:2/shop", "&listen=b:7", "&secret_file=secret", "&archive=file:///archive"
		whole                                = "data?" + cluster + listen + secretFile + archive
	)
	config, err := Parse(whole + "&reads=local&lease=5s&etcd_budget=8MiB&etcd_compact=on&compat=sqlite")
	if c := config.Cluster; err != nil || c.Name != "shop" || !slices.Equal(c.Endpoints, []string{"a:1", "[::1]:2"}) || string(c.Secret()) != secret ||
		!c.LocalReads || c.MaxLag != 10*time.Second || c.Lease != 5*time.Second || c.Budget != 8<<20 || !c.Compact {
		t.Errorf("got %+v, %v", c, err)
	}
	if printed := fmt.Sprintf("%+v %#v", config, config); strings.Contains(printed, "zz") || strings.Contains(printed, "122 122") {
		t.Error("printing the configuration shows the secret")
	}
	for dsn, words := range map[string]string{
		"data?" + cluster + listen + secretFile:                 "needs archive",
		"data?" + cluster + listen + archive:                    "needs secret_file",
		"data?" + cluster + secretFile + archive:                "needs listen",
		"data?" + listen:                                        "listen has no use without",
		":memory:?" + cluster + listen + secretFile:             "needs a folder",
		"data?cluster=etcd://root:hunter2@a:1/shop":             "no credentials",
		whole + "&cluster=etcd://a/shop":                        "such as etcd://",
		whole + "&cluster=etcd://a:1":                           "such as etcd://",
		whole + "&cluster=a:1/shop":                             "such as etcd://",
		whole + "&cluster=etcd://a:1/shop/two":                  "name has up to",
		whole + "&listen=7000":                                  "HOST:PORT",
		whole + "&listen=:7000":                                 "needs advertise",
		whole + "&listen=0.0.0.0:7000":                          "needs advertise",
		whole + "&advertise=b:0":                                "reach this one",
		whole + "&secret_file=short":                            "32 to 4096 bytes",
		whole + "&secret_file=long":                             "32 to 4096 bytes",
		whole + "&secret_file=hunter2":                          "cannot read the file",
		whole + "&reads=stale":                                  "latest or local",
		whole + "&max_lag=10":                                   "a second or more",
		whole + "&lease=1ms":                                    "a second or more",
		whole + "&etcd_budget=1KiB":                             "4MiB or more",
		whole + "&etcd_cert_file=pem":                           "go together",
		whole + "&etcd_user=root":                               "go together",
		whole + "&etcd_user=root&etcd_password_file=hunter2":    "cannot read the file",
		whole + "&archive_restore=on":                           "restores by itself",
		whole + "&etcd_password=hunter2&etcd_password_file=pem": "etcd_password",
	} {
		if _, err := Parse(dsn); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error with %q and no secret", dsn, err, words)
		}
	}
}
