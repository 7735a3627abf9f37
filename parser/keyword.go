package parser

import (
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

const (
	reservedWords = `ADD ALL ALTER AND AS AUTOINCREMENT BETWEEN CASE CHECK COLLATE COMMIT CONSTRAINT
		CREATE DEFAULT DEFERRABLE DELETE DISTINCT DROP ELSE ESCAPE EXCEPT EXISTS FOREIGN FROM GROUP
		HAVING IN INDEX INSERT INTERSECT INTO IS ISNULL JOIN LIMIT NOT NOTHING NOTNULL NULL ON OR ORDER
		PRIMARY REFERENCES RETURNING SELECT SET TABLE THEN TO TRANSACTION UNION UNIQUE UPDATE USING
		VALUES WHEN WHERE`

	joinWords = `CROSS FULL INDEXED INNER LEFT NATURAL OUTER RIGHT`

	// These soft keywords win over a name in some place where the printer may put one.
	ambiguousWords = `AROUND CAST CURRENT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP GROUPS IF
		PARTITION RAISE RANGE RECURSIVE ROWS SAVEPOINT UNBOUNDED WITH`

	softWords = `ABORT ACTION AFTER ALWAYS ANALYZE ASC ASYNC ATTACH BEFORE BEGIN BY BYLEX BYSCORE
		CASCADE CHANGEFEED COLUMN CONFLICT DATABASE DEFERRED DESC DETACH DO EACH END EXCLUDE EXCLUSIVE
		EXPIRE EXPLAIN FAIL FILTER FIRST FOLLOWING FOR GENERATED GLOB GLOBAL HASH HEAP IGNORE IMMEDIATE INCLUDE
		INITIALLY INSTEAD KEY LAST LIKE LOCAL MATCH MATERIALIZED NO NULLS OF OFFSET ONLY OTHERS OVER
		PARTITIONS PLAN PRAGMA PRECEDING QUERY RANKED READ REGEXP REINDEX RELEASE RENAME REPLACE RESTRICT REV
		ROLLBACK ROW ROWID STORED STRICT SYNC TEMP TEMPORARY TIES TRIGGER VACUUM VIEW VIRTUAL WAIT WINDOW WITHOUT
		ZRANGE`

	longestKeyword = len("CURRENT_TIMESTAMP")
)

type keyword struct {
	text   string
	typ    lexer.TokenType
	quoted bool // when printed as a name
}

var keywords = keywordTable()

func keywordTable() map[string]keyword {
	table := map[string]keyword{}
	add := func(words string, typ lexer.TokenType, quoted bool) {
		for word := range strings.FieldsSeq(words) {
			table[word] = keyword{word, typ, quoted}
		}
	}
	add(reservedWords, tokenReserved, true)
	add(joinWords, tokenJoinKeyword, false)
	add(ambiguousWords, tokenSoftKeyword, true)
	add(softWords, tokenSoftKeyword, false)
	return table
}

// Keywords returns the language's keywords, sorted and in upper case. Most of
// them may also serve as names.
func Keywords() []string { return slices.Sorted(maps.Keys(keywords)) }

func lookupKeyword(word string) (keyword, bool) {
	if len(word) > longestKeyword {
		return keyword{}, false
	}
	var buffer [longestKeyword]byte
	found, ok := keywords[string(appendUpper(buffer[:0], word))]
	return found, ok
}

// upper changes only ASCII letters, as SQL does: "ſelect" is a name.
func upper(word string) string { return string(appendUpper(nil, word)) }

func appendUpper(out []byte, word string) []byte {
	for _, b := range []byte(word) {
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		out = append(out, b)
	}
	return out
}
