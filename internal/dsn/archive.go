package dsn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour

	defaultArchiveKeep    = 7 * day
	defaultArchiveBacklog = 1 << 30
	leastArchiveBacklog   = 1 << 20
)

// Archive holds the options that keep a copy of every commit outside the folder.
type Archive struct {
	// URL says where. If it is empty, this opener sends nothing, though a folder that is archived goes on keeping its log.
	URL string
	// Off ends the folder's archiving for good.
	Off bool
	// Keep is how far back a restore can go.
	Keep time.Duration
	// Backlog bounds, in bytes, the log that waits in the folder while the archive is slow or away.
	Backlog int64
	// Restore fills an empty or absent folder from the archive, before it is opened.
	Restore bool

	// admitted says that the opener is in, and puts up with any later owner.
	admitted bool
}

func (a *Archive) set(name, text string) (err error) {
	switch name {
	case "archive":
		if a.URL, a.Off = "", text == "off"; !a.Off {
			a.URL, err = text, checkArchiveURL(text)
		}
	case "archive_keep":
		a.Keep, err = parseKeep(text)
	case "archive_backlog":
		var ok bool
		if a.Backlog, ok = sizeOf(text); !ok || a.Backlog < leastArchiveBacklog {
			err = fmt.Errorf("%q is not a size of 1MiB or more, such as 10GB", text)
		}
	default:
		a.Restore, err = text == "on", oneOf(text, "on", "off")
	}
	return err
}

// checkArchiveURL refuses what cannot name an archive. Its error does not repeat the text, which may have credentials in it.
func checkArchiveURL(text string) error {
	switch parsed, err := url.Parse(text); {
	case err != nil || !strings.Contains(text, "://") || parsed.Scheme == "":
		return errors.New("an archive is named by a URL, such as file:///backups/shop or s3://bucket/shop")
	case parsed.User != nil:
		return errors.New("an archive's URL must hold no credentials: S3's come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return nil
}

// parseKeep reads a length of time, which unlike Go's own may be given in days.
func parseKeep(text string) (time.Duration, error) {
	keep, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); days > 0 && days < float64(math.MaxInt64/day) {
			keep = time.Duration(days * float64(day))
		}
	}
	if err != nil || keep <= 0 {
		return 0, fmt.Errorf("%q is not a length of time, such as 30d or 12h", text)
	}
	return keep, nil
}

// settleArchive checks the archive's options against the others, and gives them their defaults.
func (c *Config) settleArchive() error {
	a := &c.Archive
	switch {
	case a.URL == "" && (a.Keep != 0 || a.Backlog != 0 || a.Restore):
		return errors.New("DSN options archive_keep, archive_backlog and archive_restore have no use without the option archive=URL")
	case a.Off && c.ReadOnly:
		return errors.New("DSN option archive: off changes the folder, so it cannot go with mode=ro")
	case a.URL == "":
		return nil
	case c.Store.Dir == "":
		return errors.New("DSN option archive: a database in memory cannot be archived")
	}
	a.Keep, a.Backlog = cmp.Or(a.Keep, defaultArchiveKeep), cmp.Or(a.Backlog, defaultArchiveBacklog)
	c.Live.Service = c.Live.Service || !c.ReadOnly
	return nil
}

// Archives reports whether the opener sends commits to an archive. A mere reader does not, so it can share a writer's DSN.
func (c *Config) Archives() bool { return c.Archive.URL != "" && (!c.ReadOnly || c.Live.Service) }

// AfterOpening leaves out what holds only for Open itself, and not for a change of owner. A takeover neither restores a folder that
// someone has removed, nor ends its archiving. And a later owner that sends nothing still keeps the log, which is better than failing every call.
func (a *Archive) AfterOpening() { a.Restore, a.Off, a.admitted = false, false, true }

// archiveOfGuest returns the value of the option archive that an attaching process insists on, if any.
func (c *Config) archiveOfGuest() string {
	switch {
	case c.Archive.Off:
		return "off"
	case c.Archives() && !c.Archive.admitted:
		return c.Archive.URL
	}
	return ""
}
