package repl

import (
	"strings"
	"testing"
)

// A reading is a file that can be read in two ways, with the table or the start of the error that it must give.
type reading struct{ name, file, text, flags, want, note string }

func checkReadings(t *testing.T, setup string, readings []reading) {
	t.Helper()
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) {
			got := importAndDump(t, setup, r.file, r.text, r.flags)
			if isError := strings.HasPrefix(r.want, "line "); got != r.want && (!isError || !strings.HasPrefix(got, r.want)) {
				t.Errorf("got\n%s\nwant\n%s", got, r.want)
			}
			notes := pipe(t, setup+";\n.import "+r.flags+" "+r.file+" t").Stderr
			if !strings.Contains(notes, r.note) || r.note == "" && notes != "" {
				t.Errorf("the notes are %q, want %q", notes, r.note)
			}
		})
	}
}

func TestCodesThatWouldBecomeOneNumberStayApart(t *testing.T) {
	checkReadings(t, "", []reading{
		{"releases", "f.csv", "v,n\n2.1,7\n2.9,3\n2.10,5", "", `"v" TEXT, "n" INTEGER` + "\n'2.1',7\n'2.9',3\n'2.10',5",
			`column v is TEXT, because "2.1" on line 2 and "2.10" on line 4 would be one number`},
		{"an exponent", "f.csv", "part\n41E2\n77\n4100", "", `"part" TEXT` + "\n'41E2'\n'77'\n'4100'", "column part is TEXT"},
		{"two exponents", "f.csv", "part\n10E1\n1E2", "", `"part" TEXT` + "\n'10E1'\n'1E2'", "column part is TEXT"},
		{"far apart", "f.csv", "v\n1.2\n" + strings.Repeat("1.19\n", 3000) + "1.20", "",
			`"v" TEXT` + "\n'1.2'\n" + strings.Repeat("'1.19'\n", 3000) + "'1.20'", "on line 3003"},
		{"decimal commas", "f.csv", "v;n\n2,10;1\n2,9;2\n2,1;3", "--decimal comma", `"v" TEXT, "n" INTEGER` + "\n'2,10',1\n'2,9',2\n'2,1',3", "column v is TEXT"},
		{"perhaps prices", "f.csv", "p\n9.5\n9.50", "", `"p" REAL` + "\n9.5\n9.5", "--text p keeps them apart"},
		{"prices with cents", "f.csv", "p\n2.1\n2.9\n2.10\n3.05", "", `"p" REAL` + "\n2.1\n2.9\n2.1\n3.05", "--text p keeps them apart"},
		{"as the note says", "f.csv", "p\n9.5\n9.50", "--text p", `"p" TEXT` + "\n'9.5'\n'9.50'", ""},
		{"amounts", "f.csv", "p\n5\n5.00\n2.50\n2.50\n1e3", "", `"p" REAL` + "\n5.0\n5.0\n2.5\n2.5\n1000.0", ""},
	})
}

func TestBackslashesMayEscapeQuotes(t *testing.T) {
	const shed = `"id","label"` + "\n" + `"1","the \"long\" shed, east"` + "\n" + `"2","C:\\barn\new"`
	const remedy = `--backslash reads \" as a quote`
	checkReadings(t, "", []reading{
		{"text after the quote", "f.csv", shed, "", "line 2: text follows the quote that closes a cell: " + remedy, ""},
		{"at a cell's end", "f.csv", "a,b\n1,\"5\\\"\"\n", "", "line 2: a quote is never closed: close it, or " + remedy, ""},
		{"before a separator", "f.csv", "a,b\n" + `1,"x\", y"`, "", "line 2: the row has 3 cells, but line 1 has 2: " + remedy, ""},
		{"with the flag", "f.csv", shed, "--backslash", `"id" INTEGER, "label" TEXT` + "\n" + `1,'the "long" shed, east'` + "\n" + `2,'C:\barn\new'`, ""},
		{"doubled too", "f.csv", "a,b\n" + `"5\"","x""y\\"`, "--backslash", `"a" TEXT, "b" TEXT` + "\n" + `'5"','x"y\'`, ""},
		{"a folder's name", "f.csv", "a,b\n" + `"C:\",1`, "", `"a" TEXT, "b" INTEGER` + "\n" + `'C:\',1`, ""},
	})
}

func TestKeysThatDifferInCaseAreTwoColumnsIfAnObjectHasBoth(t *testing.T) {
	checkReadings(t, "", []reading{
		{"together", "f.json", `[{"t": 18.5, "T": "warm"}, {"T": "cold", "t": 4.0}]`, "", `"t" REAL, "T_2" TEXT` + "\n18.5,'warm'\n4.0,'cold'", ""},
		{"together at last", "f.json", `{"t": 1} {"T": "a"} {"T": "b", "t": 2}`, "", `"t" INTEGER, "T_2" TEXT` + "\n1,NULL\nNULL,'a'\n2,'b'", ""},
		{"never together", "f.json", `{"t": 1} {"T": 2.5} {}`, "", `"t" REAL` + "\n1.0\n2.5\nNULL", ""},
		{"the next name is taken", "f.json", `{"t": 1, "T": 2} {"T_2": 3}`, "", `"t" INTEGER, "T_3" INTEGER, "T_2" INTEGER` + "\n1,2,NULL\nNULL,NULL,3", ""},
		{"spaces", "f.json", `{"a": 1, "a ": 2}`, "", `"a" INTEGER, "a_2" INTEGER` + "\n1,2", ""},
		{"one key twice", "f.json", `{"a": 1, "a": 2}`, "", `line 1: the object has the key "a" twice`, ""},
	})
	checkReadings(t, "CREATE TABLE t (t, T_2, u DEFAULT 9)", []reading{
		{"a second file", "f.json", `{"T": "cold", "t": 4} {"T": "mild"}`, "", "4,'cold',9\nNULL,'mild',9", ""},
		{"two spellings", "f.json", `{"u": 1} {"U": 2} {}`, "", "NULL,NULL,1\nNULL,NULL,2\nNULL,NULL,9", ""},
		{"no column for the second", "f.json", `{"u": 1, "U": 2}`, "", "line 1: the object has two keys for the column u", ""},
	})
}

func TestCommentsAreToldFromAMarkedHeader(t *testing.T) {
	const rain, table = "day,rain\n1,4.5\n2,0.5", `"day" INTEGER, "rain" REAL` + "\n1,4.5\n2,0.5"
	checkReadings(t, "", []reading{
		{"as wide as the table", "f.csv", "#written by the rain gauge\n#units: day, mm\n" + rain, "", table, "the header is line 3"},
		{"with a space", "f.csv", "# units: day, mm\n" + rain, "", table, "the header is line 2"},
		{"wider", "f.csv", "#a,b,c\n" + rain, "", table, "the header is line 2"},
		{"slashes", "f.csv", "// from the gauge, by hand\n" + rain, "", table, "the header is line 2"},
		{"many", "f.csv", strings.Repeat("#wet\n#wet day, dry day\n", 100) + rain, "", table, "the header is line 201"},
		{"another separator", "f.csv", "#units: day, mm\n" + strings.ReplaceAll(rain, ",", "\t"), "", table, "the header is line 2"},
		{"one column", "f.csv", "#from the gauge\nday\n1", "", `"day" INTEGER` + "\n1", "the header is line 2"},
		{"only words", "f.csv", "#written by hand, today\nname,town\nann,Oslo", "",
			"line 1: this row may be a comment or the header: --skip 1 leaves it out, and --skip 0 takes it for the header", ""},
		{"one word", "f.csv", "#units,mm\n" + rain, "", "line 1: this row may be a comment or the header", ""},
		{"as the error says", "f.csv", "#units,mm\n" + rain, "--skip 1", table, ""},
		{"a marked header", "f.csv", "#by hand\n#" + rain, "", `"#day" INTEGER, "rain" REAL` + "\n1,4.5\n2,0.5", "the header is line 2"},
		{"a marked header of words", "f.csv", "#name,town\nann,Oslo", "", `"#name" TEXT, "town" TEXT` + "\n'ann','Oslo'", ""},
		{"a count", "f.csv", "# of days,town\n3,Oslo", "", `"# of days" INTEGER, "town" TEXT` + "\n3,'Oslo'", ""},
		{"marked rows", "f.csv", "#,colour\n#1,red\n#2,blue", "", `"#" TEXT, "colour" TEXT` + "\n'#1','red'\n'#2','blue'", ""},
	})
}

func TestAQuoteThatJoinsRowsIsNotTakenSilently(t *testing.T) {
	const songs, columns = "id\ttitle\n1\t\"Salt\n2\tTide\n3\t12\"\n4\tHarbour", `"id" INTEGER, "title" TEXT` + "\n"
	checkReadings(t, "", []reading{
		{"tabs", "f.tsv", songs, "", "line 2: a quoted cell joins lines 2 to 4, which may be rows of their own: --no-quotes", ""},
		{"in the first column", "f.txt", "title\tid\r\n\"Salt\t1\r\n\r\n12\"\t2\r\n", "", "line 2: a quoted cell joins lines 2 to 4", ""},
		{"in two columns", "f.tsv", "a\tb\tc\n1\t\"x\ty\n2\tz\t12\"", "", "line 2: the row has 2 cells, but line 1 has 3: " +
			"--ragged fills short rows with NULL; if a quote has joined cells, --no-quotes", ""},
		{"without quotes", "f.tsv", songs, "--no-quotes", columns + "1,'\"Salt'\n2,'Tide'\n3,'12\"'\n4,'Harbour'", ""},
		{"with quotes", "f.tsv", songs, "--quotes", columns + "1,'Salt\n2\tTide\n3\t12'\n4,'Harbour'", ""},
		{"a short row between", "f.tsv", "id\ttitle\n1\t\"Salt\n2\n3\t12\"", "", columns + "1,'Salt\n2\n3\t12'", "joins lines 2 to 4"},
		{"commas", "f.csv", "id,title\n1,\"Salt\n2,12\"", "", columns + "1,'Salt\n2,12'", "joins lines 2 to 3"},
		{"a cell of two lines", "f.tsv", "id\ttitle\n1\t\"Salt\nand smoke\"", "", columns + "1,'Salt\nand smoke'", ""},
		{"an address", "f.csv", "id,title\n1,\"12 Quay\nOslo, Norway\"", "", columns + "1,'12 Quay\nOslo, Norway'", ""},
	})
}
