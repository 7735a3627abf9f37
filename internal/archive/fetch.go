package archive

import (
	"context"
	"iter"
	"sync"
)

// A reader fetches this many segments ahead, but past the second only while their stored sizes are within the bytes.
const (
	segmentsAhead = 16
	bytesAhead    = 4 << 20
)

// A listedSegment may be absent. It then stands for a whole run of absent ones, and has no size.
type listedSegment struct {
	number uint64
	size   int64
}

// listSegments returns the segments between two numbers, both included. It puts in the first of each run that is absent
// although a later segment or a checkpoint shows that it was written, so that a reader meets the hole.
func (h *history) listSegments(ctx context.Context, from, to uint64) (listed []listedSegment, err error) {
	next, more := from, false
	for object, err := range h.archive.list(ctx, h.segmentPrefix(), h.segmentName(from-1)) {
		if err != nil {
			return nil, err
		}
		number, ok := h.parseSegment(object.Name)
		if !ok {
			continue
		}
		if more = number > to; more {
			break
		}
		if number > next {
			listed = append(listed, listedSegment{number: next})
		}
		listed, next = append(listed, listedSegment{number, object.Size}), number+1
	}
	if next <= to && (more || next < h.nextSegment()) {
		listed = append(listed, listedSegment{number: next})
	}
	return listed, nil
}

// A fetched segment is nil if it has an error.
type fetched struct {
	listedSegment
	segment *segment
	err     error
}

// fetch yields segments in order, and reads ahead, since a request to S3 takes longer than replaying a small segment.
func (f folder) fetch(ctx context.Context, listed []listedSegment) iter.Seq[fetched] {
	return func(yield func(fetched) bool) {
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var ahead []chan fetched
		var bytes int64
		for len(listed)+len(ahead) > 0 {
			for len(listed) > 0 && (len(ahead) < 2 || len(ahead) < segmentsAhead && bytes+listed[0].size <= bytesAhead) {
				next, result := listed[0], make(chan fetched, 1)
				listed, ahead, bytes = listed[1:], append(ahead, result), bytes+next.size
				readers.Go(func() {
					s, err := f.readSegment(ctx, next.number)
					result <- fetched{next, s, err}
				})
			}
			result := <-ahead[0]
			ahead, bytes = ahead[1:], bytes-result.size
			if !yield(result) {
				return
			}
		}
	}
}
