package repl

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// importAndDump imports text as a file into the table t. It returns t's
// definition and the values of its rows, a line for each, or else the error.
func importAndDump(t *testing.T, setup, file, text, flags string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	writeFile(t, file, text)
	got := pipe(t, fmt.Sprintf("%s;\n.import %s %s t\n.dump t", setup, flags, file))
	if got.Err != "" {
		return strings.TrimPrefix(got.Err, "line 2: "+file+": ")
	}
	body := strings.TrimPrefix(got.Stdout, "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n"+setup+";\n")
	return strings.TrimSpace(strings.NewReplacer(
		"PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n", "", "COMMIT;\nPRAGMA foreign_keys=ON;\n", "",
		`CREATE TABLE "t" (`, "", `INSERT INTO "t" VALUES(`, "", ");\n", "\n",
	).Replace(body))
}

// sharedData returns the path of public data that is kept beside the repository.
func sharedData(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", "shared", "data", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Skip("the data is absent:", err)
	}
	return path
}

func TestCSVSpectrumImportsToItsExpectedValues(t *testing.T) {
	root := sharedData(t, "csv-spectrum")
	files, _ := filepath.Glob(filepath.Join(root, "csvs", "*.csv"))
	if len(files) == 0 {
		t.Fatal("there are no files in", root)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".csv")
		t.Run(name, func(t *testing.T) {
			expected, err := os.ReadFile(filepath.Join(root, "json", name+".json"))
			var rows []map[string]string
			if err == nil {
				err = json.Unmarshal(expected, &rows)
			}
			if err != nil {
				t.Fatal(err)
			}
			script := ".import " + asWord(file) + " t\nSELECT count(*) FROM t; SELECT count(*) FROM pragma_table_info('t');\n"
			want := fmt.Sprintf("%d\n%d\n", len(rows), len(rows[0]))
			for i, row := range rows {
				for column, text := range row {
					script += fmt.Sprintf("SELECT '<' || t.%s || '>' FROM t WHERE rowid = %d;\n", quoteName(column), i+1)
					want += "<" + strings.ReplaceAll(text, "\r\n", "\n") + ">\n"
				}
			}
			expect(t, outcome{Stdout: want}, pipe(t, script))
		})
	}
}

func TestEachSavedFormGivesTheTableOfTheCleanFile(t *testing.T) {
	const clean = "zip,town,area\n01234,Zoë,1.5\n98765,\"a, b; c\nd\",\n"
	const rows = "'01234','Zoë',1.5\n'98765','a, b; c\nd',NULL"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
		return encoded
	}
	with := func(separator string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", separator), "a"+separator+" b", "a, b")
	}
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for _, form := range []struct{ name, text, flags string }{
		{"clean", clean, ""},
		{"byte-order mark", "\ufeff" + clean, ""},
		{"UTF-16LE", utf16(unicode.LittleEndian, unicode.UseBOM, clean), ""},
		{"UTF-16BE", utf16(unicode.BigEndian, unicode.UseBOM, clean), ""},
		{"Excel's Unicode text", utf16(unicode.LittleEndian, unicode.UseBOM, crlf(with("\t"))), ""},
		{"UTF-16 without a mark", utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean), "--encoding utf-16le"},
		{"Windows-1252", strings.ReplaceAll(clean, "ë", "\xeb"), "--encoding windows-1252"},
		{"CRLF", crlf(clean), ""},
		{"CR", "zip,town,area\r01234,Zoë,1.5\r98765,\"a, b; c\nd\",\r", ""},
		{"no last line end", strings.TrimSuffix(clean, "\n"), ""},
		{"semicolons", with(";"), ""},
		{"tabs", with("\t"), ""},
		{"bars", with("|"), ""},
		{"another separator", with("§"), "--separator §"},
		{"separator line", "sep=;\n" + with(";"), ""},
		{"blank rows", "\n\n" + strings.Replace(clean, "1.5\n", "1.5\n\n  \n", 1) + "\n\n", ""},
		{"rows of empty cells", ",,\n" + strings.Replace(clean, "1.5\n", "1.5\n,,\n", 1) + ",,\n\"\",\"\",\"\"\n", ""},
		{"title", "Towns\n" + clean, ""},
		{"padded titles", "Towns, by area;;\nAutumn;;\n;;\n" + with(";"), ""},
		{"title of two cells", "Towns,2024\n" + clean, "--skip 1"},
		{"comment", "# exported, by hand\n" + clean, ""},
		{"spaces around names", strings.Replace(clean, "zip,town,area", ` zip , " town",area `, 1), ""},
		{"spaces around cells", strings.Replace(clean, ",Zoë,1.5", " , Zoë , 1.5 ", 1), ""},
		{"margins", ",zip,town,area,,\n,01234,Zoë,1.5,,\n,98765,\"a, b; c\nd\",,,\n", ""},
		{"all quoted", `"zip","town","area"` + "\n" + `"01234","Zoë","1.5"` + "\n\"98765\",\"a, b; c\nd\",\"\"\n", ""},
		{"decimal comma", strings.Replace(with(";"), "1.5", "1,5", 1), "--decimal comma"},
		{"a word for NULL", strings.TrimSuffix(clean, "\n") + "N/A", "--null N/A"},
		{"JSON", `[{"zip": "01234", "town": "Zo\u00eb", "area": 1.5},` + "\n" + `{"town": "a, b; c\nd", "ZIP": "98765", "area": null}]`, ""},
		{"JSON Lines", "\ufeff" + crlf(`{"zip": "01234", "town": "Zoë", "area": 1.5}`+"\n\n"+`{"zip": "98765", "town": "a, b; c\nd"}`+"\n"), ""},
	} {
		t.Run(form.name, func(t *testing.T) {
			if got, want := importAndDump(t, "", "f.txt", form.text, form.flags), `"zip" TEXT, "town" TEXT, "area" REAL`+"\n"+rows; got != want {
				t.Errorf("the new table is\n%s\nwant\n%s", got, want)
			}
			if got := importAndDump(t, "CREATE TABLE t (ZIP TEXT, Town TEXT, area REAL)", "f.txt", form.text, form.flags); got != rows {
				t.Errorf("the existing table has\n%s\nwant\n%s", got, rows)
			}
		})
	}
}

func TestJSONInAFileNamedCSVIsReadAsJSON(t *testing.T) {
	if got, want := importAndDump(t, "", "f.csv", `[{"a": 1, "b": "x"}]`, ""), `"a" INTEGER, "b" TEXT`+"\n1,'x'"; got != want {
		t.Errorf("the new table is\n%s\nwant\n%s", got, want)
	}
}

func TestANewTableTakesItsTypesAndNamesFromTheFile(t *testing.T) {
	for _, test := range []struct{ name, text, flags, want string }{
		{"numbers", "a,b,c\n1,1,\n-2,2.5e3,", "", `"a" INTEGER, "b" REAL, "c" TEXT` + "\n1,1.0,NULL\n-2,2500.0,NULL"},
		{"text that only looks like numbers", "a,b,c,d\n007,+4412,12345678901234567890,1e999", "",
			`"a" TEXT, "b" TEXT, "c" TEXT, "d" TEXT` + "\n'007','+4412','12345678901234567890','1e999'"},
		{"an unnamed column of remarks", "a,b,\nx,y,late\nz,w,", "", `"a" TEXT, "b" TEXT, "column3" TEXT` + "\n'x','y','late'\n'z','w',NULL"},
		{"a full unnamed column", "a,b,\nx,y,p\nz,w,q", "--header", `"a" TEXT, "b" TEXT, "column3" TEXT` + "\n'x','y','p'\n'z','w','q'"},
		{"cells of JSON", `{"a":1};x`, "--no-header --separator ;", `"column1" TEXT, "column2" TEXT` + "\n" + `'{"a":1}','x'`},
		{"a late word", "a\n" + strings.Repeat("1.50\n", 3000) + "x", "", `"a" TEXT` + "\n" + strings.Repeat("'1.50'\n", 3000) + "'x'"},
		{"more than a real holds", "a\n9007199254740993\n0.5", "", `"a" NUMERIC` + "\n9007199254740993\n0.5"},
		{"thousands", "a;b\n1.234,5;1.000", "--decimal comma", `"a" REAL, "b" INTEGER` + "\n1234.5,1000"},
		{"thousands with a point", "a,b\n\"1,234.5\",7", "--decimal point", `"a" REAL, "b" INTEGER` + "\n1234.5,7"},
		{"text by request", "a;b\n1,5;2", "--text A", `"a" TEXT, "b" INTEGER` + "\n'1,5',2"},
		{"commas among words", "a;b\n1,5;2\nnone;3", "", `"a" TEXT, "b" INTEGER` + "\n'1,5',2\n'none',3"},
		{"one column with commas", "name\n\"Lovelace, Ada\"\nBabbage", "", `"name" TEXT` + "\n'Lovelace, Ada'\n'Babbage'"},
		{"only a header", "a,b\n", "", `"a" TEXT, "b" TEXT`},
		{"no header", "1,x", "--no-header", `"column1" INTEGER, "column2" TEXT` + "\n1,'x'"},
		{"years", "2023,2024\n1,2", "--header", `"2023" INTEGER, "2024" INTEGER` + "\n1,2"},
		{"names missing and repeated", ",a,A,a_2\n1,2,3,4", "", `"column1" INTEGER, "a" INTEGER, "A_3" INTEGER, "a_2" INTEGER` + "\n1,2,3,4"},
		{"SQL as text", "select,\"x\"\"); DROP TABLE t --\"\n'),?", "", `"select" TEXT, "x""); DROP TABLE t --" TEXT` + "\n''')','?'"},
		{"inches", "a,b\n5\",x", "", `"a" TEXT, "b" TEXT` + "\n'5\"','x'"},
		{"kept spaces and quotes", "a,b\n x ,\"y", "--keep-spaces --no-quotes", `"a" TEXT, "b" TEXT` + "\n' x ','\"y'"},
		{"ragged", "a,b\n1,2\n3\n4,5,6", "--ragged", `"a" INTEGER, "b" INTEGER` + "\n1,2\n3,NULL\n4,5"},
		{"JSON's types", `{"a": 1, "b": true, "c": {"x": [1, 2]}} {"a": "1", "d": "5"} {}`, "",
			`"a", "b" INTEGER, "c" TEXT, "d" TEXT` + "\n1,1,'{\"x\":[1,2]}',NULL\n'1',NULL,NULL,'5'\nNULL,NULL,NULL,NULL"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := importAndDump(t, "", "f", test.text, test.flags); got != test.want {
				t.Errorf("got\n%.500s\nwant\n%.500s", got, test.want)
			}
		})
	}
}

func TestAnExistingTableTakesColumnsByName(t *testing.T) {
	for _, test := range []struct{ name, columns, text, flags, want string }{
		{"order and case", "id INTEGER PRIMARY KEY, a, Été, c DEFAULT 7", "éTÉ,A\nx,1\n,01", "", "1,1,'x',7\n2,'01',NULL,7"},
		{"empty cells", "a INT NOT NULL DEFAULT 5, b TEXT NOT NULL, c DEFAULT 6, d INT", "a,b,c,d\n,,,1\n2,x,y,\"\"", "", "5,'',NULL,1\n2,'x','y',NULL"},
		{"declared types", "a INT, b BOOLEAN, c DATE, d REAL, e BLOB", "a,b,c,d,e\n007,TRUE,2024-01-02,-Inf,12", "", "7,1,'2024-01-02',-9e999,X'3132'"},
		{"text among numbers", "a INT, b", "a,b\nn/a,1", "--text a", "'n/a',1"},
		{"by position", "a, b, c DEFAULT 3", "x,y\n1,2", "--csv --skip 1 --no-header --ragged", "1,2,3"},
		{"generated columns", "a, twice AS (a * 2), b", "a,Twice,b\n1,2,3", "", "1,3"},
		{"a generated key", "a, twice AS (a * 2)", `[{"a": 1, "twice": 2}]`, "", "1"},
		{"by position, past a generated column", "a, twice AS (a * 2), b", "1,3", "--no-header", "1,3"},
		{"extra columns", "a", "z,a\n1,2", "--ignore-extra", "2"},
		{"ignore", "a PRIMARY KEY, b", "a,b\n1,x\n1,y", "--or ignore", "1,'x'"},
		{"replace", "a PRIMARY KEY, b", "a,b\n1,x\n1,y", "--or=replace", "1,'y'"},
		{"missing keys", "a DEFAULT 1, b DEFAULT 2", `[{}, {"b": null}, {"a": 3}]`, "", "1,2\n1,NULL\n3,2"},
		{"an empty file", "a", "", "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := importAndDump(t, "CREATE TABLE t ("+test.columns+")", "f", test.text, test.flags); got != test.want {
				t.Errorf("got\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}

func TestANoteSaysWhyAColumnOfNumbersIsText(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "f.csv", "price,name,zip\n1.5,ada,01234\nn/a,bob,none\n7,42,98765\n")
	const typeOfPrice = "SELECT typeof(price) FROM t LIMIT 1;"
	expect(t, outcome{Stdout: "text\n", Stderr: `Note: column price is mostly numbers, but is TEXT because line 3 has "n/a"; --null n/a reads that as NULL` + "\n"},
		pipe(t, ".import f.csv t\n"+typeOfPrice))
	expect(t, outcome{Stdout: "real\n"}, pipe(t, ".import --null n/a f.csv t\n"+typeOfPrice))
}
