package engine

import (
	"fmt"
	"sync"
	"testing"
)

func TestTheStatementCacheKeepsWhatIsUsedWithinItsBound(t *testing.T) {
	var cache statementCache
	cache.add("hot", blank{}, 1)
	var sessions sync.WaitGroup
	for range 4 {
		sessions.Go(func() {
			for i := range 5000 {
				if cache.add(fmt.Sprint(i), blank{}, 1+i%8); cache.get("hot") == nil {
					t.Errorf("the text in constant use was gone after %d others", i)
					return
				}
			}
		})
	}
	sessions.Wait()
	held := 0
	for _, entry := range cache.entries.Range {
		held += entry.(*cachedText).statements
	}
	if held > cachedStatements || held < cachedStatements-8 {
		t.Errorf("the cache holds %d statements, and has room for %d", held, cachedStatements)
	}
}
