package kv

import (
	"os"
	"path/filepath"
)

// usage returns the bytes that the logs and the tables take. In memory there are no logs.
func (d *disk) usage() (logs, tables int64) {
	if d.dir == "" {
		for _, level := range d.db.Levels() {
			tables += level.Size
		}
		return 0, tables
	}
	return folderUsage(d.dir)
}

// folderUsage leaves out what it cannot see, as Badger deletes files at any time.
func folderUsage(dir string) (logs, tables int64) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			continue
		}
		switch filepath.Ext(file.Name()) {
		case ".mem":
			logs += allocated(info)
		case ".sst":
			tables += info.Size()
		}
	}
	return logs, tables
}
