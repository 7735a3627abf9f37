package compat

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
)

type Company struct {
	Code string `gorm:"primaryKey;size:8"`
	Name string `gorm:"not null;default:unnamed"`
}

type User struct {
	gorm.Model
	Email       string  `gorm:"uniqueIndex;size:120"`
	Nick        *string `gorm:"unique"`
	Age         uint8   `gorm:"check:age < 150;default:18;index:,sort:desc,where:age > 20"`
	Active      bool    `gorm:"default:true"`
	Balance     float64 `gorm:"type:decimal(10,2)"`
	Motto       string  `gorm:"type:varchar(40);default:'carpe diem'"`
	Avatar      []byte
	Born        sql.NullTime
	Settings    map[string]int `gorm:"serializer:json"`
	CompanyCode *string
	Company     *Company
	ManagerID   *uint
	Team        []User  `gorm:"foreignKey:ManagerID"`
	Orders      []Order `gorm:"constraint:OnDelete:CASCADE"`
	Tags        []Tag   `gorm:"many2many:user_tags"`
	Notes       []Note  `gorm:"polymorphic:Owner"`
}

type Order struct {
	ID     uint
	UserID uint   `gorm:"index:by_user,priority:1"`
	Item   string `gorm:"index:by_user,priority:2,collate:NOCASE"`
	Cents  int64
}

type Tag struct {
	ID   uint
	Name string `gorm:"index:,unique,expression:lower(name)"`
}

type Note struct {
	ID, OwnerID     uint
	OwnerType, Text string
}

var models = []any{&Company{}, &User{}, &Order{}, &Tag{}, &Note{}}

// schemaLog notes the statements that change the schema, so a needless migration shows.
type schemaLog struct {
	logger.Interface
	t *trial
}

func (l schemaLog) LogMode(logger.LogLevel) logger.Interface { return l }

func (l schemaLog) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	text, _ := statement()
	if words := strings.Fields(text); slices.Contains([]string{"CREATE", "ALTER", "DROP"}, words[0]) {
		l.t.see("schema change", words[:2]) // GORM orders constraints and indexes at random
	}
}

func (t *trial) openGORM() *gorm.DB {
	db, err := gorm.Open(sqlite.Dialector{DriverName: t.driver, DSN: t.path + "?_foreign_keys=1"}, &gorm.Config{
		Logger: schemaLog{logger.Discard, t}, TranslateError: true,
		NowFunc: func() time.Time { return time.Date(2024, 2, 29, 12, 30, 0, 5000, time.FixedZone("", 3600)) },
	})
	t.check(err)
	pool, err := db.DB()
	t.check(err)
	t.Cleanup(func() { t.check(pool.Close()) })
	return db
}

func (t *trial) migratedGORM() *gorm.DB {
	db := t.openGORM()
	t.check(db.AutoMigrate(models...))
	return db
}

// seeResult notes a call's outcome, and what it has left in dest.
func (t *trial) seeResult(label string, result *gorm.DB, dest any) {
	t.Helper()
	t.check(result.Error)
	text, err := json.Marshal(dest)
	t.check(err)
	t.see(label, result.RowsAffected, string(text))
}

func (t *trial) seeModel(m gorm.Migrator, model any) {
	columns, err := m.ColumnTypes(model)
	t.check(err)
	for _, c := range columns {
		pair := func(values ...any) []any { return values }
		t.see(c.Name(), strings.ToLower(c.DatabaseTypeName()), pair(c.PrimaryKey()), pair(c.Nullable()), pair(c.Unique()), pair(c.DefaultValue()), pair(c.Length()))
	}
	indexes, err := m.GetIndexes(model)
	t.check(err)
	slices.SortFunc(indexes, func(a, b gorm.Index) int { return strings.Compare(a.Name(), b.Name()) })
	for _, index := range indexes {
		unique, _ := index.Unique()
		t.see(index.Name(), index.Columns(), unique)
	}
}

func TestGORMMigratesTwice(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.migratedGORM()
		t.see("again")
		t.check(db.AutoMigrate(models...))
		tables, err := db.Migrator().GetTables()
		t.check(err)
		slices.Sort(tables)
		t.see("tables", db.Migrator().CurrentDatabase(), tables)
		for _, model := range []any{&Company{}, &User{}, &Order{}, "user_tags"} {
			t.seeModel(db.Migrator(), model)
		}
		t.check(db.Migrator().DropTable(append(slices.Clone(models), "user_tags")...))
		t.see("dropped", db.Migrator().HasTable(&User{}))
	})
}

type productV1 struct {
	ID    uint
	Name  string `gorm:"index"`
	Price int
	Old   string
}

type productV2 struct {
	ID    uint
	Name  string  `gorm:"index;not null;unique"`
	Price float64 `gorm:"default:1.5;check:priced,price > 0"`
	Stock int     `gorm:"not null;default:7"`
	Label string  `gorm:"default:none"`
	Parts []part  `gorm:"foreignKey:ProductID;constraint:OnDelete:CASCADE"`
}

type part struct{ ID, ProductID uint }

func (productV1) TableName() string { return "products" }
func (productV2) TableName() string { return "products" }

// Most of these changes make GORM edit the table's stored definition, copy the table, and rename the copy.
func TestGORMChangesAModel(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.openGORM()
		m := db.Migrator()
		t.check(db.AutoMigrate(&productV1{}))
		t.check(db.Create([]productV1{{Name: "nail", Price: 2}, {Name: "bolt", Price: 3}}).Error)
		for range 3 {
			t.see("migrating")
			t.check(db.AutoMigrate(&productV2{}, &part{}))
		}
		t.seeModel(m, &productV2{})
		t.see("has", m.HasConstraint(&productV2{}, "priced"), m.HasConstraint(&productV2{}, "Parts"), m.HasColumn(&productV2{}, "old"))
		t.check(m.RenameColumn(&productV2{}, "old", "older"))
		t.check(m.DropColumn(&productV2{}, "older"))
		t.check(m.DropConstraint(&productV2{}, "priced"))
		t.see("has", m.HasConstraint(&productV2{}, "priced"), m.HasColumn(&productV2{}, "older"))
		t.check(db.Create(&part{ProductID: 1}).Error)
		t.check(m.AlterColumn(&productV2{}, "Stock"))
		t.check(m.CreateIndex(&productV2{}, "Name"))
		t.check(m.RenameIndex(&productV2{}, "idx_products_name", "by_name"))
		t.seeModel(m, &productV2{})
		var all []productV2
		t.seeResult("products", db.Preload("Parts").Order("id").Find(&all), &all)
		t.check(m.RenameTable("products", "goods"))
		t.see("orphan", db.Create(&part{ProductID: 9}).Error)
		t.seeModel(m, &part{})
	})
}

func TestGORMAssociations(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.migratedGORM()
		user := User{
			Email: "a@example.com", Balance: 12.5, Avatar: []byte{0, 255}, Settings: map[string]int{"volume": 3},
			Born:    sql.NullTime{Time: time.Date(1990, 1, 2, 0, 0, 0, 0, time.UTC), Valid: true},
			Company: &Company{Code: "acme"}, Team: []User{{Email: "b@example.com", Age: 30}, {Email: "c@example.com"}},
			Orders: []Order{{Item: "tea", Cents: 250}, {Item: "cake", Cents: 400}},
			Tags:   []Tag{{Name: "new"}, {Name: "vip"}}, Notes: []Note{{Text: "it's fine"}},
		}
		t.seeResult("create", db.Create(&user), &user)
		var loaded, joined User
		t.seeResult("preload", db.Preload(clause.Associations, func(db *gorm.DB) *gorm.DB { return db.Order("1") }).First(&loaded), &loaded)
		t.seeResult("join", db.Joins("Company").Take(&joined, "email = ?", user.Email), &joined)

		t.check(db.Model(&user).Association("Tags").Append(&Tag{Name: "late"}))
		t.check(db.Model(&user).Association("Tags").Delete(user.Tags[0]))
		t.check(db.Model(&user).Association("Team").Replace(&User{Email: "d@example.com"}))
		t.see("counts", db.Model(&user).Association("Tags").Count(), db.Model(&user).Association("Team").Count())
		user.Orders[0].Cents = 300
		t.seeResult("save", db.Session(&gorm.Session{FullSaveAssociations: true}).Save(&user), &user)

		t.check(db.Model(&user).Association("Team").Clear())
		t.seeResult("delete", db.Unscoped().Select("Tags", "Notes").Delete(&user), nil)
		var orders []Order
		t.seeResult("cascaded", db.Find(&orders), &orders)
	})
}

func TestGORMQueriesAndUpdates(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.migratedGORM()
		users := []User{{Email: "a", Age: 20}, {Email: "b", Age: 30}, {Email: "c", Age: 30}}
		t.seeResult("batches", db.CreateInBatches(&users, 2), &users)
		upsert := clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, DoUpdates: clause.AssignmentColumns([]string{"age"})}
		changed := []User{{Email: "a", Age: 21}, {Email: "d", Age: 40}}
		t.seeResult("upsert", db.Clauses(upsert).Create(&changed), &changed)
		t.seeResult("ignore", db.Clauses(clause.OnConflict{DoNothing: true}).Create(&User{Email: "a"}), nil)
		t.seeResult("from a map", db.Model(&Tag{}).Create(map[string]any{"Name": "x"}), nil)
		t.seeResult("returning", db.Model(&users).Clauses(clause.Returning{}).Update("age", gorm.Expr("age + ?", 1)), &users)
		t.seeResult("soft delete", db.Delete(&User{}, "email = ?", "b"), nil)

		var user User
		t.seeResult("first or create", db.Where(User{Email: "e"}).FirstOrCreate(&user), &user)
		t.seeResult("page", db.Clauses(clause.Locking{Strength: "UPDATE"}).Order("email desc").Offset(1).Find(&users), &users)
		t.seeResult("tuples", db.Where("(email, age) IN ?", [][]any{{"a", 22}, {"c", 1}}).Find(&users), &users)
		t.seeResult("times", db.Unscoped().Where("deleted_at > ?", time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).Find(&users), &users)
		var maps, groups []map[string]any
		t.seeResult("maps", db.Table("users").Order("id").Find(&maps), &maps)
		t.seeResult("groups", db.Model(&User{}).Select("age, count(*) AS n").Group("age").Having("n > ?", 0).Order("age").Find(&groups), &groups)
		var count int64
		t.seeResult("count", db.Model(&User{}).Distinct("age").Where("age > (?)", db.Table("users").Select("min(age)")).Count(&count), &count)
		t.see("absent", db.First(&User{}, 99).Error)
	})
}

func TestGORMTransactionsAndErrors(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.migratedGORM().Session(&gorm.Session{PrepareStmt: true})
		create := func(email string, outcome error) func(*gorm.DB) error {
			return func(tx *gorm.DB) error { return errors.Join(tx.Create(&User{Email: email}).Error, outcome) }
		}
		undo := errors.New("undo")
		t.see("rolled back", db.Transaction(create("lost", undo)))
		t.check(db.Transaction(func(tx *gorm.DB) error {
			t.see("nested", tx.Transaction(create("kept", nil)), tx.Transaction(create("undone", undo)), tx.Transaction(create("kept", nil)))
			return create("outer", nil)(tx)
		}))
		var emails []string
		t.seeResult("emails", db.Model(&User{}).Order("id").Pluck("email", &emails), &emails)
		t.see("duplicate key", db.Create(&User{Model: gorm.Model{ID: 1}}).Error)
		t.see("no parent", db.Create(&Order{UserID: 99}).Error)
		t.see("check", db.Create(&User{Email: "old", Age: 200}).Error != nil)
	})
}

// GORM takes all up to a definition's last parenthesis for its columns. The manual lists this limit.
func TestGORMLeavesAPartitionedTableAlone(t *testing.T) {
	run := &trial{T: t, driver: sett, path: t.TempDir()}
	db := run.openGORM()
	run.check(db.Exec("CREATE TABLE companies (code TEXT PRIMARY KEY, name TEXT) PARTITION BY HASH (code) PARTITIONS 4").Error)
	if err := db.AutoMigrate(&Company{}); err == nil || !strings.Contains(err.Error(), "unbalanced brackets") {
		t.Errorf("AutoMigrate gives %v", err)
	}
	var found Company
	run.check(errors.Join(db.Create(&Company{Code: "acme", Name: "Acme"}).Error, db.Take(&found, "code = ?", "acme").Error))
	if found.Name != "Acme" {
		t.Errorf("found %+v", found)
	}
}
