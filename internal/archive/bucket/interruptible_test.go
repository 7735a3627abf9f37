//go:build linux || darwin

package bucket_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A named pipe stands in for a file on a disk that hangs. Opening it waits for a writer, and reading it for bytes.
func TestAFolderThatHangsHoldsUpNoCallerPastItsContext(t *testing.T) {
	for _, hangs := range []string{"opening", "reading"} {
		t.Run(hangs, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			pipe := filepath.Join(dir, "identity")
			check(t, syscall.Mkfifo(pipe, 0o600))
			addWriter := func() {
				writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
				check(t, err)
				t.Cleanup(func() { _ = writer.Close() })
			}
			if hangs == "reading" {
				addWriter()
			} else {
				defer addWriter() // which ends the call that was left behind
			}
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			file, err := openFolder(t, dir).Open(ctx, "identity", 0)
			if err == nil {
				defer file.Close()
				_, err = io.ReadAll(file)
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		})
	}
}
