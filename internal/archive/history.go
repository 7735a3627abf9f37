package archive

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/kv/commitlog"
)

const (
	historyFormat    = historiesPrefix + "%08d"
	folderFormat     = "%08d-%016x"
	checkpointFormat = "%020d-%016x-%d-%d-%d"
	// A folder for each thousand segments lets a file system list a few of them without reading all.
	segmentFormat     = "%09d/%03d"
	segmentsPerFolder = 1000
)

func historyName(number int) string { return fmt.Sprintf(historyFormat, number) }

func random64() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return binary.BigEndian.Uint64(b[:])
}

// A record publishes a history. It is written only when the first checkpoint is there, so every history
// has been restorable. It is never deleted, so no number is used twice.
type record struct {
	identity
	Folder  string `json:"folder"`
	Cluster string `json:"cluster,omitempty"`
	Reason  string `json:"reason"`
	// Parent is the history that has the log up to Fork, or zero.
	Parent int                `json:"parent,omitempty"`
	Fork   commitlog.Position `json:"fork,omitzero"`
	// Start is where the first segment starts. The commits between Fork and Start are in no history.
	Start commitlog.Position `json:"start"`
	// First is the first checkpoint's name.
	First string `json:"first"`
}

func (r record) joinsParent() bool { return r.Parent != 0 && r.Start == r.Fork }

// A history is a record and its objects, as a survey found them.
type history struct {
	record
	folder
	checkpoints []checkpoint // oldest first
}

// hasStart reports whether pruning has yet to touch the history. It deletes the first checkpoint before anything else.
func (h *history) hasStart() bool {
	return slices.ContainsFunc(h.checkpoints, func(c checkpoint) bool { return c.Name == h.First })
}

// nextSegment is the lowest number that the history's next segment can have, judging by its checkpoints.
func (h *history) nextSegment() uint64 {
	if len(h.checkpoints) == 0 {
		return 1
	}
	return h.checkpoints[len(h.checkpoints)-1].segment
}

// head returns the history's last segment. If it has none, that is an empty one with the number zero.
func (h *history) head(ctx context.Context) (*segment, error) {
	last, err := h.lastSegment(ctx, h.nextSegment())
	if err != nil {
		return nil, err
	}
	if last == 0 {
		return &segment{from: cursorAt(h.Start), to: cursorAt(h.Start)}, nil
	}
	return h.readSegment(ctx, last)
}

// end returns the last moment that the history covers. If its last segments are damaged, it returns that error too, and a moment before them.
func (h *history) end(ctx context.Context) (end int64, err error) {
	const mostSkipped = 16
	if end = h.Start.Time; len(h.checkpoints) > 0 {
		end = h.checkpoints[len(h.checkpoints)-1].at.Time
	}
	last, err := h.lastSegment(ctx, h.nextSegment())
	if err != nil {
		return 0, err
	}
	for number := last; number > 0 && number+1 >= h.nextSegment() && last-number < mostSkipped; number-- {
		s, readErr := h.readSegment(ctx, number)
		if readErr == nil && err == nil {
			return s.end(), nil
		} else if readErr == nil {
			end = max(end, s.to.commit.Time)
			break
		}
		if err = readErr; asDamage(err) == nil {
			return 0, err
		}
	}
	if damage := asDamage(err); damage != nil {
		damage.LastGood = timeOf(end)
	}
	return end, err
}

// A folder holds a history's checkpoints and segments. Its id is the history's number and a random part,
// since several writers may be trying for that number.
type folder struct {
	archive  *Archive
	database string
	number   int
	id       string
}

func numberOfFolder(id string) (number int, ok bool) {
	var random uint64
	_, err := fmt.Sscanf(id, folderFormat, &number, &random)
	return number, err == nil && number > 0 && id == fmt.Sprintf(folderFormat, number, random)
}

func (f folder) prefix() string           { return dataPrefix + f.id + "/" }
func (f folder) checkpointPrefix() string { return f.prefix() + "checkpoints/" }
func (f folder) segmentPrefix() string    { return f.prefix() + "segments/" }

// A checkpoint's name says all that is needed to choose it.
type checkpoint struct {
	bucket.Object
	at       commitlog.Position
	segment  uint64 // the first with a later commit; all before it were written before the checkpoint
	logBytes int64  // the history's count when it was taken
}

func (f folder) checkpointName(c checkpoint) string {
	return f.checkpointPrefix() + fmt.Sprintf(checkpointFormat, c.at.Number, c.at.Sum, c.at.Time, c.segment, c.logBytes)
}

func (f folder) parseCheckpoint(object bucket.Object) (c checkpoint, ok bool) {
	c.Object = object
	_, err := fmt.Sscanf(strings.TrimPrefix(object.Name, f.checkpointPrefix()), checkpointFormat, &c.at.Number, &c.at.Sum, &c.at.Time, &c.segment, &c.logBytes)
	return c, err == nil && c.segment > 0 && f.checkpointName(c) == object.Name
}

func (f folder) listCheckpoints(ctx context.Context) (checkpoints []checkpoint, err error) {
	for object, err := range f.archive.list(ctx, f.checkpointPrefix(), "") {
		if err != nil {
			return nil, err
		}
		if c, ok := f.parseCheckpoint(object); ok {
			checkpoints = append(checkpoints, c)
		}
	}
	return checkpoints, nil
}

func (f folder) segmentName(number uint64) string {
	return f.segmentPrefix() + fmt.Sprintf(segmentFormat, number/segmentsPerFolder, number%segmentsPerFolder)
}

func (f folder) parseSegment(name string) (number uint64, ok bool) {
	var high, low uint64
	_, err := fmt.Sscanf(strings.TrimPrefix(name, f.segmentPrefix()), segmentFormat, &high, &low)
	number = high*segmentsPerFolder + low
	return number, err == nil && number > 0 && f.segmentName(number) == name
}

// lastSegment returns the highest number of a segment, or from-1 if none is that high. It doubles its
// stride and then halves it, since a listing only runs forwards and a week has 600,000 segments.
func (f folder) lastSegment(ctx context.Context, from uint64) (uint64, error) {
	const probe = 64
	last, beyond := from-1, uint64(0) // no segment is as high as beyond, once that is set
	for at, stride := from, uint64(probe); at != beyond; stride *= 2 {
		page, err := f.archive.page(ctx, f.segmentPrefix(), f.segmentName(at-1), probe)
		if err != nil {
			return 0, err
		}
		for _, object := range page {
			if number, ok := f.parseSegment(object.Name); ok {
				last = max(last, number)
			}
		}
		switch {
		case last < at:
			beyond = at
		case len(page) < probe:
			return last, nil
		}
		if beyond <= last { // it is not set, or segments have arrived since
			at, beyond = last+stride, 0
		} else {
			at = (last + 1 + beyond) / 2
		}
	}
	return last, nil
}

func (f folder) readSegment(ctx context.Context, number uint64) (s *segment, err error) {
	err = f.archive.read(ctx, f.database, f.segmentName(number), maxStoredSegment, func(data []byte) error {
		s, err = decodeSegment(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.number = number
	return s, nil
}
