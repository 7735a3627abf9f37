package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/dsn"
)

func TestAClusterWithoutItsImportIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	config, err := dsn.Parse(dir)
	if err != nil {
		t.Fatal(err)
	}
	config.Cluster.Scheme = "etcd"
	if _, err := Open(config); err == nil || !strings.Contains(err.Error(), `import _ "github.com/settdb/sett/ext/etcd"`) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("it has made the folder")
	}
}
