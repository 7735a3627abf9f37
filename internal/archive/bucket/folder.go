package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	// uploads holds the files that are being written. A hard link then gives one its name, which,
	// unlike a rename, fails if the name is taken.
	uploads = ".uploads"
	// abandonedAfter is how long an upload may go unwritten before Sweep removes it.
	abandonedAfter = 10 * time.Minute
)

// A folder keeps each object as a file. Only an object at the top makes the folder itself, so that an
// archive whose disk has gone away does not quietly go on in an empty folder of the same name.
type folder struct{ root string }

func openFolder(u *url.URL) (Bucket, error) {
	root, err := rootOf(u)
	if err != nil {
		return nil, err
	}
	return interruptible{folder{root}, make(chan struct{}, mostCalls)}, nil
}

// FolderOf returns the folder that a URL names, if it names one.
func FolderOf(address string) (path string, ok bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "file" {
		return "", false
	}
	path, err = rootOf(u)
	return path, err == nil
}

func rootOf(u *url.URL) (string, error) {
	root := filepath.FromSlash(u.Path)
	if runtime.GOOS == "windows" {
		root = strings.TrimPrefix(root, `\`) // file:///C:/path
	}
	if u.Host != "" || !filepath.IsAbs(root) {
		return "", errors.New("the archive's folder must be an absolute path after three slashes, as in file:///path")
	}
	return filepath.Clean(root), nil
}

func (f folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

// explain gives an error of the file system the meaning that Bucket promises.
func (f folder) explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(f.root); errors.Is(err, fs.ErrNotExist) {
			return ErrNoFolder
		}
	}
	return err
}

func (f folder) Create(ctx context.Context, name string, body io.Reader, _ int64) error {
	if !strings.Contains(name, "/") {
		if err := makeFolders(f.root, ""); err != nil {
			return f.explain(err)
		}
	}
	if err := makeFolders(f.path(uploads), f.root); err != nil {
		return f.explain(err)
	}
	file, err := os.CreateTemp(f.path(uploads), "")
	if err != nil {
		return f.explain(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := io.Copy(file, cancellable{ctx, body}); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	parent := filepath.Dir(f.path(name))
	if err := makeFolders(parent, f.root); err != nil {
		return f.explain(err)
	}
	linkErr := os.Link(file.Name(), f.path(name))
	if linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
		return f.explain(linkErr)
	}
	// A name that is taken may be the work of a process that died before this sync, and the caller will rely on it.
	if err := syncFolder(parent); err != nil {
		return err
	}
	return linkErr
}

// makeFolders durably makes a folder and those above it, but not the one named top.
func makeFolders(dir, top string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || dir == top || dir == parent {
		return err
	}
	if err := makeFolders(parent, top); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it has no such call
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

type cancellable struct {
	ctx  context.Context
	from io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.from.Read(p)
}

func (f folder) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, f.explain(err)
	}
	if offset == 0 {
		return file, nil
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f folder) List(ctx context.Context, prefix, after string, limit int) ([]Object, error) {
	return f.appendListing(ctx, nil, prefix, after, limit)
}

// appendListing reads only the folders that may hold a part of the page.
func (f folder) appendListing(ctx context.Context, page []Object, prefix, after string, limit int) ([]Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(f.path(prefix))
	if err = f.explain(err); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(listedName(a), listedName(b)) })
	for _, entry := range entries {
		switch name := prefix + listedName(entry); {
		case len(page) == limit:
			return page, nil
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && (name > after || strings.HasPrefix(after, name)):
			if page, err = f.appendListing(ctx, page, name, after, limit); err != nil {
				return nil, err
			}
		case name > after:
			info, err := entry.Info()
			if err == nil {
				page = append(page, Object{name, info.Size()})
			} else if !errors.Is(err, fs.ErrNotExist) { // or else it has just been deleted
				return nil, f.explain(err)
			}
		}
	}
	return page, nil
}

// listedName sorts a folder where the names of its objects belong.
func listedName(entry fs.DirEntry) string {
	if entry.IsDir() {
		return entry.Name() + "/"
	}
	return entry.Name()
}

func (f folder) Delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.explain(os.Remove(f.path(name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Removing a folder fails unless it is empty.
		for dir := path.Dir(name); dir != "." && os.Remove(f.path(dir)) == nil; {
			dir = path.Dir(dir)
		}
	}
	return nil
}

func (f folder) Sweep(context.Context) error {
	entries, err := os.ReadDir(f.path(uploads))
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && time.Since(info.ModTime()) > abandonedAfter {
			err = errors.Join(err, os.Remove(f.path(uploads+"/"+entry.Name())))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return f.explain(err)
}

func (folder) Close() error { return nil }
