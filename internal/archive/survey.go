package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/backup"
)

const (
	identityName    = "identity"
	historiesPrefix = "histories/"
	dataPrefix      = "data/"
	// pastFolder sorts after every name in a folder, if it follows the folder's own.
	pastFolder = "~"

	formatVersion = 1
	maxRecord     = 64 << 10
)

// An identity says whose an archive is. Reading it tests the key.
type identity struct {
	Format   int    `json:"format"`
	Database string `json:"database"`
}

// envelope binds an object to its name and its database. The identity and the records hold the database instead, and have none in their labels.
func (a *Archive) envelope(database, name string) backup.Envelope {
	return backup.Envelope{Key: a.key, Label: database + " " + name}
}

func (a *Archive) read(ctx context.Context, database, name string, limit int64, decode func([]byte) error) error {
	from := a.download(ctx, name)
	data, err := a.envelope(database, name).Unseal(from, limit)
	if err == nil {
		err = decode(data)
	}
	return from.verdict(err)
}

func (a *Archive) write(ctx context.Context, database, name string, data []byte) error {
	sealed, err := a.envelope(database, name).Seal(data)
	if err != nil {
		return err
	}
	return a.create(ctx, name, sealed)
}

func (a *Archive) writeJSON(ctx context.Context, name string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return a.write(ctx, "", name, data)
}

// owner returns the archive's database, or ErrEmpty if none has claimed it. Every other object's label needs
// that name, so if the identity is bad, the first history's record stands in for it, and the damage is returned beside.
func (a *Archive) owner(ctx context.Context) (database string, flaw *DamageError, err error) {
	id, err := a.readIdentity(ctx, identityName)
	if flaw = asDamage(err); flaw != nil {
		if id, err = a.readIdentity(ctx, historyName(1)); err == nil && isMissing(flaw) { // both may have been made since the first try
			_, again := a.readIdentity(ctx, identityName)
			flaw = asDamage(again)
		}
	}
	switch {
	case asDamage(err) == nil && err != nil:
		return "", nil, err
	case err == nil && id.Format != formatVersion:
		return "", nil, fmt.Errorf("it has format %d, and needs a newer Sett", id.Format)
	case err == nil:
		return id.Database, flaw, nil
	case errors.Is(flaw.Cause, sqlerr.ErrKey):
		return "", nil, fmt.Errorf("%w: a database and its archive must have the same key, or both have none", sqlerr.ErrKey)
	case isMissing(flaw) && isMissing(err):
		if later, err := a.page(ctx, historiesPrefix, historyName(1), 1); len(later) == 0 {
			return "", nil, cmp.Or(err, ErrEmpty)
		}
	}
	return "", nil, flaw
}

func (a *Archive) readIdentity(ctx context.Context, name string) (id identity, err error) {
	err = a.read(ctx, "", name, maxRecord, func(data []byte) error { return json.Unmarshal(data, &id) })
	return id, err
}

// A survey is one look at an archive. It reads each history when that is first asked for, and belongs to one goroutine.
type survey struct {
	*Archive
	database  string
	flaw      *DamageError // of the identity, or nil
	newest    int          // the highest number of a history, or zero
	histories map[int]*history
}

func (a *Archive) survey(ctx context.Context) (*survey, error) {
	database, flaw, err := a.owner(ctx)
	if err != nil {
		return nil, err
	}
	s := &survey{Archive: a, database: database, flaw: flaw, histories: map[int]*history{}}
	for object, err := range a.list(ctx, historiesPrefix, "") {
		if err != nil {
			return nil, err
		}
		var number int
		if _, err := fmt.Sscanf(object.Name, historyFormat, &number); err == nil && historyName(number) == object.Name {
			s.newest = max(s.newest, number)
		}
	}
	return s, s.noticeLostRecords(ctx)
}

// noticeLostRecords keeps the loss of the newest history's record from passing the one before it off as the newest.
// A folder with no record is normally a history whose first checkpoint is on its way, but its segments then say so.
func (s *survey) noticeLostRecords(ctx context.Context) error {
	folders, err := s.folders(ctx, s.newest+1)
	if err != nil {
		return err
	}
	for _, f := range folders {
		last, err := f.lastSegment(ctx, 1)
		if err == nil && last > 0 {
			var seg *segment
			if seg, err = f.readSegment(ctx, last); err == nil && seg.published {
				s.newest = f.number
			}
		}
		if err != nil && asDamage(err) == nil {
			return err
		}
	}
	return nil
}

// folders returns those of the histories from a number on, in order, with one short listing for each.
func (s *survey) folders(ctx context.Context, from int) (folders []folder, err error) {
	for after := fmt.Sprintf("%s%08d", dataPrefix, from); ; {
		page, err := s.page(ctx, dataPrefix, after, 1)
		if len(page) == 0 {
			return folders, err
		}
		id, _, _ := strings.Cut(strings.TrimPrefix(page[0].Name, dataPrefix), "/")
		after = max(page[0].Name, dataPrefix+id+"/"+pastFolder)
		if number, ok := numberOfFolder(id); ok {
			folders = append(folders, folder{s.Archive, s.database, number, id})
		}
	}
}

// history reads a history's record, and lists its checkpoints.
func (s *survey) history(ctx context.Context, number int) (*history, error) {
	if h := s.histories[number]; h != nil {
		return h, nil
	}
	h := &history{}
	err := s.read(ctx, "", historyName(number), maxRecord, func(data []byte) error {
		if err := json.Unmarshal(data, &h.record); err != nil {
			return err
		}
		if h.identity != (identity{formatVersion, s.database}) {
			return errors.New("it is another database's")
		}
		if n, ok := numberOfFolder(h.Folder); !ok || n != number || h.Parent < 0 || h.Parent >= number {
			return errors.New("its numbers are out of order")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	h.folder = folder{s.Archive, s.database, number, h.Folder}
	if h.checkpoints, err = h.listCheckpoints(ctx); err != nil {
		return nil, err
	}
	s.histories[number] = h
	return h, nil
}

// newestOf returns a cluster's newest history, or with no cluster the newest of all.
func (s *survey) newestOf(ctx context.Context, cluster string) (*history, error) {
	for number := s.newest; number > 0; number-- {
		if h, err := s.history(ctx, number); err != nil {
			return nil, err
		} else if cluster == "" || h.Cluster == cluster {
			return s.furthestOf(ctx, h)
		}
	}
	if cluster != "" {
		return nil, fmt.Errorf("%w of this cluster", ErrEmpty)
	}
	return nil, ErrEmpty
}

// furthestOf returns a history, unless an earlier one of the same cluster has later commits. Nothing fences the
// archive, so a deposed primary may publish a history after its successor has carried on with the parent.
func (s *survey) furthestOf(ctx context.Context, newest *history) (*history, error) {
	furthest := newest
	for number := newest.number - 1; newest.Cluster != "" && newest.Parent != 0 && number >= newest.Parent; number-- {
		h, err := s.history(ctx, number)
		further := false
		if err == nil && h.Cluster == newest.Cluster && len(h.checkpoints) > 0 {
			further, err = h.outlasts(ctx, furthest)
		}
		if err != nil && asDamage(err) == nil { // damage is for whoever reads that history to report
			return nil, err
		}
		if further {
			furthest = h
		}
	}
	return furthest, nil
}

// outlasts reports whether a history has a later commit than another of the same log.
func (h *history) outlasts(ctx context.Context, other *history) (bool, error) {
	own, err := h.head(ctx)
	if err != nil {
		return false, err
	}
	others, err := other.head(ctx)
	return err == nil && own.to.commit.Number > others.to.commit.Number, err
}

// living returns the numbers of the histories that still have objects, and of the newest, in order.
func (s *survey) living(ctx context.Context) (numbers []int, err error) {
	folders, err := s.folders(ctx, 1)
	for _, f := range folders {
		if f.number < s.newest && (numbers == nil || numbers[len(numbers)-1] != f.number) {
			numbers = append(numbers, f.number)
		}
	}
	if s.newest > 0 {
		numbers = append(numbers, s.newest)
	}
	return numbers, err
}
