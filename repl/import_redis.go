package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/settdb/sett"
	"github.com/settdb/sett/repl/redisclient"
)

// A setImporter copies the sorted sets of one Redis database.
type setImporter struct {
	conn       *sett.Conn
	client     *redisclient.Client
	resolution string // for a set that is there already, as in importOptions
	progress   *progress

	sets, members, expiring int64
	skipped                 map[skipReason]*skippedKeys
}

// A skipReason follows "Skipped 3 keys". As an error, it undoes what has been written of one set.
type skipReason string

func (r skipReason) Error() string { return string(r) }

const (
	skipChanged skipReason = "that vanished or changed type meanwhile"
	skipPresent skipReason = "already in zsets"
	skipTooLong skipReason = "whose name and some member take over 32 KB"
)

type skippedKeys struct {
	count int64
	first []string
}

func (s *shell) importRedis(ctx context.Context, opts *importOptions) error {
	address, err := redisclient.ParseURL(opts.file)
	switch {
	case err != nil:
		return err
	case !strings.EqualFold(opts.table, "zsets"):
		return errors.New("sorted sets go into the table zsets: .import redis://HOST zsets")
	case opts.describesFile:
		return errors.New("an import from Redis takes no flag but --or")
	}
	im := &setImporter{conn: s.conn, resolution: opts.resolution, skipped: map[skipReason]*skippedKeys{}}
	if im.client, err = redisclient.Dial(ctx, address); err == nil {
		defer im.client.Close()
		im.progress = s.startProgress("Importing "+address.String(), 0)
		err = atomically(ctx, s.conn, im.run)
		im.progress.Close()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", address, cmp.Or(ctx.Err(), err))
	}
	for _, line := range im.summary() {
		fmt.Fprintln(s.stderr, line)
	}
	return nil
}

func (im *setImporter) run(ctx context.Context) error {
	for piece, err := range im.client.Keys() {
		if err != nil {
			return err
		}
		err = im.importKey(ctx, piece)
		if reason, ok := errors.AsType[skipReason](err); ok && im.conn.InTransaction() {
			im.skip(reason, piece.Key)
		} else if err != nil {
			return fmt.Errorf("set %.60q: %w", piece.Key, err)
		}
	}
	return nil
}

func (im *setImporter) importKey(ctx context.Context, first redisclient.Piece) error {
	if first.Type == redisclient.Changed {
		return skipChanged
	} else if first.Type != redisclient.SortedSet {
		return skipReason("of type " + escape(first.Type))
	}
	var present bool
	switch err := im.conn.QueryRow(ctx, "EXISTS ?", first.Key).Scan(&present); {
	case err != nil:
		return err
	case present && im.resolution == "OR IGNORE":
		return skipPresent
	case present && im.resolution == "":
		return errors.New("it is in zsets already: --or replace replaces such sets, and --or ignore keeps them")
	}
	return atomically(ctx, im.conn, func(ctx context.Context) error {
		if present {
			if _, err := im.conn.Exec(ctx, "DEL ?", first.Key); err != nil {
				return err
			}
		}
		return im.copySet(ctx, first)
	})
}

func (im *setImporter) copySet(ctx context.Context, piece redisclient.Piece) error {
	var members int64
	for {
		added, err := im.add(ctx, piece)
		if members += added; err != nil {
			return err
		}
		if !piece.More() {
			break
		}
		if piece, err = im.client.Next(piece); err != nil {
			return err
		} else if piece.Type != redisclient.SortedSet {
			return skipChanged
		}
	}
	if piece.Deadline != 0 {
		if _, err := im.conn.Exec(ctx, "PEXPIREAT ? ?", piece.Key, piece.Deadline); err != nil {
			return err
		}
		im.expiring++
	}
	im.sets, im.members = im.sets+1, im.members+members
	return nil
}

// add writes a piece's members, and returns how many were new.
func (im *setImporter) add(ctx context.Context, piece redisclient.Piece) (added int64, _ error) {
	for members := piece.Members; len(members) > 0; {
		// Batches of a few sizes need few plans.
		size := 128
		for size > len(members) {
			size /= 2
		}
		args := []any{piece.Key}
		for _, member := range members[:size] {
			if !fitsInKey(piece.Key, member.Name) {
				return 0, skipTooLong
			}
			args = append(args, member.Score, member.Name)
			_, _ = im.progress.Write([]byte(member.Name))
		}
		result, err := im.conn.Exec(ctx, "ZADD ?"+strings.Repeat(" ? ?", size), args...)
		if err != nil {
			return 0, err
		}
		added, members = added+result.RowsAffected, members[size:]
	}
	return added, nil
}

// fitsInKey reports whether an index entry can hold a member, whatever its score. There the bytes 0 and 1 take two each.
func fitsInKey(set, member string) bool {
	const room = 32<<10 - 32
	size := func(text string) int { return len(text) + strings.Count(text, "\x00") + strings.Count(text, "\x01") }
	return size(set)+size(member) <= room
}

func (im *setImporter) skip(reason skipReason, key string) {
	const mostNamed = 5
	keys := cmp.Or(im.skipped[reason], &skippedKeys{})
	if keys.count++; keys.count <= mostNamed {
		keys.first = append(keys.first, fmt.Sprintf("%.60q", key))
	} else if keys.count == mostNamed+1 {
		keys.first = append(keys.first, "...")
	}
	im.skipped[reason] = keys
}

func (im *setImporter) summary() []string {
	counted := func(n int64, noun string) string {
		return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
	}
	lines := []string{fmt.Sprintf("Imported %s with %s; %s with an expiry.",
		counted(im.sets, "sorted set"), counted(im.members, "member"), counted(im.expiring, "set"))}
	for _, reason := range slices.Sorted(maps.Keys(im.skipped)) {
		keys := im.skipped[reason]
		lines = append(lines, fmt.Sprintf("Skipped %s %s: %s", counted(keys.count, "key"), reason, strings.Join(keys.first, ", ")))
	}
	if im.client.InCluster {
		lines = append(lines, "Note: this server is one node of a cluster, so import each of its other primaries too")
	}
	return lines
}
