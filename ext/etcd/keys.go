package etcd

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// layout numbers the arrangement of keys and values that this file defines.
const layout = 1

// keys are the names of one cluster's keys. Structs of fixed size are stored big-endian, so etcd can compare them.
type keys struct {
	identity string // JSON, written once
	head     string // a head, rewritten by each append
	terms    string // a stamp for each of the last terms that appended, which names its last append
	log      string // a prefix: NUMBER/PART/OFFSET in hexadecimal holds a recordHeader and the record's data
	members  string // a prefix: ID holds a coord.Member as JSON, under that node's lease

	state   string // the prefix of the next three, which change seldom and are watched together
	primary string // a coord.Node as JSON, under the primary's lease. The revision that created it is the term's number.
	trimmed string // a trimPoint
	note    string // a stamp and the published note
}

func keysOf(name string) keys {
	root := "/sett/" + name + "/"
	state := root + "state/"
	return keys{
		identity: root + "identity", head: root + "head", terms: root + "terms", log: root + "log/", members: root + "members/",
		state: state, primary: state + "primary", trimmed: state + "trimmed", note: state + "note",
	}
}

// A stamp names one write of one term. Stamps only grow.
type stamp struct {
	Term  int64
	Count uint64
}

// A head describes the log's end. Its stamp makes each head unlike all others.
//
// An offset counts the bytes of the log since the cluster's founding, without void parts. So the difference
// of two offsets is the size of what lies between them, which both the budget and the reader's pages need.
type head struct {
	Stamp     stamp
	End       coord.Mark // the last whole commit
	EndOffset uint64     // where that commit ends
	Parts     uint32     // how many parts of an unfinished commit follow it
	Offset    uint64     // where those end
}

// A trimPoint is the last commit that was trimmed, and where it ended.
type trimPoint struct{ Number, Offset uint64 }

type recordHeader struct {
	Last bool
	Sum  uint64
}

// recordOverhead is roughly what etcd stores for an append besides its data: two keys, the head, and their revisions.
const recordOverhead = 256

// before returns the least key that a part can have.
func (k keys) before(number uint64, part uint32) string {
	return fmt.Sprintf("%s%016x/%08x/", k.log, number, part)
}

func (k keys) record(r coord.Record, offset uint64) string {
	return fmt.Sprintf("%s%016x", k.before(r.Number, r.Part), offset)
}

// probe asks for a part's key, which holds its offset, without its data.
func (k keys) probe(number uint64, part uint32) clientv3.Op {
	return clientv3.OpGet(k.before(number, part), clientv3.WithPrefix(), clientv3.WithKeysOnly())
}

// A place is what a record's key says.
type place struct {
	number, offset uint64
	part           uint32
}

func (k keys) place(pair *mvccpb.KeyValue) (place, error) {
	var numbers [3]uint64
	fields := strings.Split(strings.TrimPrefix(string(pair.Key), k.log), "/")
	if len(fields) != len(numbers) {
		return place{}, malformed(pair)
	}
	for i, bits := range [...]int{64, 32, 64} {
		var err error
		if numbers[i], err = strconv.ParseUint(fields[i], 16, bits); err != nil {
			return place{}, malformed(pair)
		}
	}
	return place{number: numbers[0], part: uint32(numbers[1]), offset: numbers[2]}, nil
}

// offset returns where a probed part starts, or otherwise if it is not there.
func (k keys) offset(probed *mvccpb.KeyValue, otherwise uint64) (uint64, error) {
	if probed == nil {
		return otherwise, nil
	}
	at, err := k.place(probed)
	return at.offset, err
}

func (k keys) decodeRecord(pair *mvccpb.KeyValue) (coord.Record, error) {
	at, err := k.place(pair)
	if err != nil {
		return coord.Record{}, err
	}
	header, err := decode[recordHeader](pair)
	if err != nil {
		return coord.Record{}, err
	}
	return coord.Record{Number: at.number, Part: at.part, Last: header.Last, Sum: header.Sum, Data: pair.Value[binary.Size(header):]}, nil
}

// fixed lists the values that are stored with a fixed size.
type fixed interface {
	stamp | head | trimPoint | recordHeader
}

func encode[T fixed](value T) string {
	encoded, _ := binary.Append(nil, binary.BigEndian, value) // it fails only for a type with no fixed size
	return string(encoded)
}

// decode reads the start of a pair's value. Founding creates every key that is read so, and a nil pair means that it has not.
func decode[T fixed](pair *mvccpb.KeyValue) (value T, err error) {
	if pair == nil {
		return value, coord.ErrNoCluster
	}
	if _, err := binary.Decode(pair.Value, binary.BigEndian, &value); err != nil {
		return value, malformed(pair)
	}
	return value, nil
}

func decodeStamps(pair *mvccpb.KeyValue) ([]stamp, error) {
	if pair == nil {
		return nil, coord.ErrNoCluster
	}
	stamps := make([]stamp, len(pair.Value)/binary.Size(stamp{}))
	if n, err := binary.Decode(pair.Value, binary.BigEndian, stamps); err != nil || n != len(pair.Value) {
		return nil, malformed(pair)
	}
	return stamps, nil
}

func malformed(pair *mvccpb.KeyValue) error {
	return fmt.Errorf("etcd's key %q was not written by this release of Sett", pair.Key)
}
