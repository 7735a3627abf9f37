package systest

import (
	"database/sql"
	"testing"
)

func TestACommandDropsNoArgument(t *testing.T) {
	db := openDB(t, ":memory:")
	id := sql.Named("id", 7)
	for _, c := range []struct {
		script string
		args   []any
		want   string
	}{
		{"ZADD limit:$1 1 $2", []any{7, "m"}, "found $1 inside"},
		{"ZADD limit:?1 1 ?1", []any{7}, "found ?1 inside"},
		{"ZCOUNT k ($1 $2", []any{1, 2}, "found $1 inside"},
		{"ZADD limit:? 1 ?", []any{7, "m"}, "too many arguments"},
		{"ZADD limit:$2 1 $1", []any{"m", 7}, "too many arguments"},
		{"ZADD 'limit:$1' 1 $2", []any{7, "m"}, "no parameter for argument 1"},
		{"ZADD $1 1 $3", []any{"k", 7, "m"}, "no parameter for argument 2"},
		{"BZPOPMIN $2 0", []any{7, "k"}, "no parameter for argument 1"},
		{"ZCARD $1; ZADD k 1 $2", []any{"k", 7, "m"}, "no parameter for argument 1"},
		{"ZADD k 1 a; ZADD limit::id 1 m", []any{id}, "no named parameters"},
		{"SELECT :id; ZADD k 1 :id; SELECT 1", []any{id}, "no named parameters"},
	} {
		_, err := db.Exec(t.Context(), c.script, c.args...)
		wantError(t, err, c.want)
	}
	wantRows(t, db, "SELECT count(*) FROM zsets", []any{0})
}

func TestAWordThatOnlyLooksLikeAParameterIsText(t *testing.T) {
	for _, c := range []struct {
		script string
		args   []any
		key    string
	}{
		{"ZADD price:$1 1 m", nil, "price:$1"},
		{"ZADD price:$1 1 ?", []any{"m"}, "price:$1"},
		{"ZADD price:$5 1 $1", []any{"m"}, "price:$5"},
		{"ZADD 'price:$1' 1 $1", []any{"m"}, "price:$1"},
		{"ZADD /page?1 1 $1", []any{"m"}, "/page?1"},
		{"ZADD why? 1 ?", []any{"m"}, "why?"},
		{"SELECT :id; ZADD user:id 1 m", []any{sql.Named("id", 7)}, "user:id"},
	} {
		db := openDB(t, ":memory:")
		exec(t, db, c.script, c.args...)
		wantRows(t, db, "SELECT key, member FROM zsets", []any{c.key, "m"})
	}
}
