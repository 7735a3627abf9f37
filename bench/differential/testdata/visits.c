// Runs each line of its input as one SQL statement on a database in memory, and
// prints a line with the rows that SQLite visited for it and the moves of its cursors, or with its error.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sqlite3-binding.h"

static int starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

// Sorts and the like have counts too, but read nothing.
static sqlite3_int64 visits(sqlite3_stmt *statement) {
	sqlite3_int64 total = 0, visited;
	const char *step;
	for (int i = 0; sqlite3_stmt_scanstatus_v2(statement, i, SQLITE_SCANSTAT_EXPLAIN, SQLITE_SCANSTAT_COMPLEX, &step) == 0; i++) {
		sqlite3_stmt_scanstatus_v2(statement, i, SQLITE_SCANSTAT_NVISIT, SQLITE_SCANSTAT_COMPLEX, &visited);
		if (step && visited > 0 && (starts(step, "SCAN") || starts(step, "SEARCH") || starts(step, "CREATE AUTOMATIC INDEX"))) {
			total += visited;
		}
	}
	return total;
}

// That count leaves some reads out. A seek visits no row if it finds none, if it moves a skip scan to its next prefix, or
// if it answers IN from an index. A scan that fills an automatic partial index counts only the rows that it keeps. So seeks
// and steps are also taken from how often each instruction ran on a stored table or index. The larger of the two is the moves.
static const char moves_query[] =
	"WITH code AS MATERIALIZED (SELECT opcode, p1, nexec FROM bytecode(?))"
	" SELECT max(total(nexec) FILTER (WHERE opcode IN ('Next', 'Prev')), total(nexec) FILTER (WHERE opcode IN"
	" ('SeekGE', 'SeekGT', 'SeekLE', 'SeekLT', 'SeekRowid', 'NotExists', 'Found', 'NotFound')))"
	" FROM code WHERE p1 IN (SELECT p1 FROM code WHERE opcode IN ('OpenRead', 'ReopenIdx'))";

static sqlite3_int64 moves(sqlite3_stmt *statement, sqlite3_stmt *counter) {
	sqlite3_bind_pointer(counter, 1, statement, "stmt-pointer", NULL);
	if (sqlite3_step(counter) != SQLITE_ROW) {
		exit(1);
	}
	sqlite3_int64 total = sqlite3_column_int64(counter, 0);
	sqlite3_reset(counter);
	return total;
}

int main(void) {
	sqlite3 *db;
	sqlite3_stmt *counter;
	char *line = NULL;
	size_t room = 0;
	if (sqlite3_open(":memory:", &db) != SQLITE_OK || sqlite3_prepare_v2(db, moves_query, -1, &counter, NULL) != SQLITE_OK) {
		return 1;
	}
	while (getline(&line, &room, stdin) > 0) {
		sqlite3_stmt *statement;
		int status = sqlite3_prepare_v2(db, line, -1, &statement, NULL);
		while (status == SQLITE_OK || status == SQLITE_ROW) {
			status = sqlite3_step(statement);
		}
		if (status == SQLITE_DONE) {
			printf("%lld %lld\n", visits(statement), moves(statement, counter));
		} else {
			printf("%s\n", sqlite3_errmsg(db));
		}
		sqlite3_finalize(statement);
		fflush(stdout);
	}
	return 0;
}
