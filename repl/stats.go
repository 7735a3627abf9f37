package repl

import (
	"context"
	"errors"
)

// showStats prints the counters as a query's result, so that the mode applies.
func (s *shell) showStats(context.Context, []string) error {
	n := s.db.Stats()
	rows := [][]any{
		{"commits", n.Commits}, {"keys_read", n.KeysRead}, {"cache_hits", n.CacheHits}, {"cache_misses", n.CacheMisses}, {"disk_size", n.DiskSize},
		{"leaf_hits", n.LeafHits}, {"leaf_misses", n.LeafMisses}, {"leaf_cache_size", n.LeafCacheSize},
		{"turn_waiters", n.TurnWaiters}, {"turn_waits", n.TurnWaits},
		{"turn_wait_time", n.TurnWaitTime.Seconds()}, {"longest_turn_wait", n.LongestTurnWait.Seconds()},
		{"syncs", n.Syncs}, {"sync_time", n.SyncTime.Seconds()}, {"longest_sync", n.LongestSync.Seconds()},
		{"snapshots", n.Snapshots}, {"oldest_snapshot", n.OldestSnapshot.Seconds()},
		{"archived_until", momentOrNull(n.ArchivedUntil)}, {"archive_lag", n.ArchiveLag.Seconds()}, {"archive_backlog", n.ArchiveBacklog},
		{"archive_error", n.ArchiveError}, {"archive_gap_start", momentOrNull(n.ArchiveGapStart)}, {"archive_gap_end", momentOrNull(n.ArchiveGapEnd)},
	}
	return s.printRows([]string{"name", "value"}, rows)
}

func (s *shell) printRows(columns []string, rows [][]any) error {
	p := s.format.newPrinter(s.out, columns, false)
	for _, row := range rows {
		if err := p.row(row); err != nil {
			return errors.Join(err, p.end(false))
		}
	}
	return p.end(true)
}
