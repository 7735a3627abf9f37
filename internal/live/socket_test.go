//go:build linux || darwin

package live

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Linux has a shorter way, so only this test takes the one that macOS depends on.
func TestALinkShortensALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	var link string
	err := errors.Join(os.Mkdir(dir, 0o700), throughLink(dir, func(path string) error {
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if link = filepath.Dir(path); err != nil {
			return err
		}
		socket.SetUnlinkOnClose(false)
		return socket.Close()
	}))
	if _, statErr := os.Lstat(filepath.Join(dir, socketFile)); err != nil || statErr != nil {
		t.Fatal(err, statErr)
	}
	if _, err := os.Lstat(link); err == nil {
		t.Errorf("%s is left behind", link)
	}
}
