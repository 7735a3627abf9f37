package compat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"gorm.io/gorm"

	native "github.com/settdb/sett"
)

func onSettsDrivers(t *testing.T, scenario func(*trial)) {
	for _, driver := range []string{sett, standIn(mattn), standIn(modernc)} {
		t.Run(driver, func(t *testing.T) {
			scenario(&trial{T: t, driver: driver, path: filepath.Join(t.TempDir(), "test.db")})
		})
	}
}

// wantOnlyJob runs workers until they have handled a job, which must be this one and the last.
func (t *trial) wantOnlyJob(pool native.SQLHandle, payload string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	t.check(native.QueueOn(pool, "mail").Work(ctx, 4, time.Minute, func(_ context.Context, claim native.Claim) error {
		if stop(); string(claim.Payload()) != payload {
			t.Errorf("got the job %s with %q", claim.Job, claim.Payload())
		}
		return nil
	}))
	left, err := native.SortedSetOn(pool, "mail").Slice(t.Context(), 0, -1)
	if t.check(err); len(left) > 0 {
		t.Errorf("the queue still has %v", left)
	}
}

func TestAJobCommitsWithATransactionOfGORM(t *testing.T) {
	for name, session := range map[string]gorm.Session{"plain": {}, "prepared": {PrepareStmt: true}} {
		t.Run(name, func(t *testing.T) {
			onSettsDrivers(t, func(t *trial) {
				db := t.migratedGORM().Session(&session)
				register := func(tx *gorm.DB, company Company) error {
					mail := native.QueueOn(tx.Statement.ConnPool, "mail")
					if err := mail.PutPayload(t.Context(), "welcome "+company.Name, []byte(company.Name), time.Now()); err != nil {
						return err
					}
					return tx.Create(&company).Error
				}
				wantRefused := func(db *gorm.DB, company Company) {
					err := db.Transaction(func(tx *gorm.DB) error { return register(tx, company) })
					if !errors.Is(err, gorm.ErrDuplicatedKey) && !strings.Contains(fmt.Sprint(err), "UNIQUE") { // GORM does not translate modernc's
						t.Errorf("registering %s gave %v", company.Name, err)
					}
				}
				t.check(db.Transaction(func(tx *gorm.DB) error {
					err := register(tx, Company{"A", "first"})
					wantRefused(tx, Company{"A", "within a savepoint"})
					return err
				}))
				wantRefused(db, Company{"A", "on its own"})
				t.wantOnlyJob(db.Statement.ConnPool, "first")
			})
		})
	}
}

func TestAJobCommitsWithATransactionOfSqlx(t *testing.T) {
	onSettsDrivers(t, func(t *trial) {
		db := sqlx.NewDb(t.open(t.path), t.driver)
		for job, end := range map[string]func(*sqlx.Tx) error{"kept": (*sqlx.Tx).Commit, "undone": (*sqlx.Tx).Rollback} {
			tx := db.MustBegin()
			t.check(native.QueueOn(tx, "mail").PutPayload(t.Context(), job, []byte(job), time.Now()))
			t.check(end(tx))
		}
		t.wantOnlyJob(db, "kept")
	})
}

func TestAQueueRefusesSQLitesOwnDrivers(t *testing.T) {
	for _, driver := range []string{mattn, modernc} {
		db := (&trial{T: t, driver: driver}).open(":memory:")
		if native.QueueOn(db, "mail").Put(t.Context(), "job", time.Now()) == nil {
			t.Errorf("%s took a job", driver)
		}
	}
}
