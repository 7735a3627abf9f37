//go:build linux

package allatonce

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

// triggers makes one insert into a view a step, and leaves the rest to triggers. They add an order with two lines, keep a sum and a
// sorted set in step with the lines, and delete the order of 20 steps ago, whose cascade fires them again. Each step also replaces a trigger.
var triggers = feature{
	name: "triggers", pause: 20 * time.Millisecond,
	schema: `CREATE TABLE sales (id INTEGER PRIMARY KEY);
		CREATE TABLE sale_lines (id INTEGER PRIMARY KEY, sale REFERENCES sales ON DELETE CASCADE, amount INTEGER);
		CREATE INDEX lines_by_sale ON sale_lines (sale) RANKED;
		CREATE TABLE takings (amount INTEGER); INSERT INTO takings VALUES (0);
		CREATE VIEW till AS SELECT id FROM sales;
		CREATE TRIGGER sell INSTEAD OF INSERT ON till BEGIN
			INSERT INTO sales VALUES (new.id);
			INSERT INTO sale_lines (sale, amount) VALUES (new.id, new.id), (new.id, -1), (new.id, 1);
			DELETE FROM sales WHERE id <= new.id - 20;
		END;
		CREATE TRIGGER line_added AFTER INSERT ON sale_lines BEGIN
			UPDATE takings SET amount = amount + new.amount;
			INSERT INTO zsets VALUES ('sales', new.sale, new.amount) ON CONFLICT DO UPDATE SET score = score + excluded.score;
		END;
		CREATE TRIGGER line_removed BEFORE DELETE ON sale_lines BEGIN
			UPDATE takings SET amount = amount - old.amount;
			DELETE FROM zsets WHERE key = 'sales' AND member = old.sale;
		END;
		` + noRefunds(0),
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		_, err := tx.Exec(ctx, fmt.Sprintf("INSERT INTO till VALUES (%d); DROP TRIGGER no_refunds_%d; %s", n, n-1, noRefunds(n)))
		return err
	},
	model: func(n int) state {
		first := max(1, n-19)
		amounts := func(sale int) []int { return []int{1, sale} } // by the line's id modulo 2
		return state{
			tables: results{
				"sales":      rowsFor(first, n, func(i int) row { return rowOf(i) }),
				"sale_lines": rowsFor(2*first-1, 2*n, func(i int) row { return rowOf(i, (i+1)/2, amounts((i + 1) / 2)[i%2]) }),
				"takings":    {rowOf((n - first + 1) * (first + n + 2) / 2)},
				"zsets":      rowsFor(first, n, func(i int) row { return rowOf("sales", fmt.Sprint(i), float64(i+1)) }),
			},
			indexes: []string{"lines_by_sale"},
			others:  []string{"till", "sell", "line_added", "line_removed", fmt.Sprint("no_refunds_", n)},
		}
	},
}

func noRefunds(n int) string {
	return fmt.Sprintf("CREATE TRIGGER no_refunds_%d BEFORE INSERT ON sale_lines WHEN new.amount < 0 BEGIN SELECT RAISE(IGNORE); END", n)
}
