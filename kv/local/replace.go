package local

import (
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// Replace puts the store that build makes in place of the closed one in opts.Dir, which may be damaged. If build
// fails, that is as it was. After a crash, Open finds the old store, the new one, or ErrCorrupt.
func Replace(opts kv.Options, build func(kv.Options) error) error {
	return lsm.Replace(opts.Dir, opts.BeforeLock, func(dir string) error {
		opts.Dir, opts.BeforeLock = dir, nil
		return build(opts)
	})
}
