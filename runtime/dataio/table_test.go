package dataio_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

const (
	cleanTable = "length,count,kind\n1.5,3,café\n,1200,oak\n-0.25,5,café\n"
	cleanRows  = `float64 [3] [1.5 NaN -0.25], int64 [3] [3 1200 5], string[3] ["café" "oak" "café"]`
)

type options = []dataio.Option

func loadTable(t testing.TB, content string, options ...dataio.Option) *dataio.Table {
	t.Helper()
	table, err := dataio.LoadTable(file(t, "x.csv", content), options...)
	check(t, err)
	return table
}

func rowsOf(table *dataio.Table) string {
	var columns []string
	for _, name := range table.Names() {
		columns = append(columns, spelled(table.Column(name)))
	}
	return strings.Join(columns, ", ")
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	prefix := func(text string) func(string) string { return func(s string) string { return text + s } }
	cells := func(template string) func(string) string {
		return func(s string) string { return regexp.MustCompile("[^,\n]+").ReplaceAllString(s, template) }
	}
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		}
	}
	same := replace()
	// Each form of a stage is combined with each form of the others.
	stages := [][]func(string) string{
		{same, cells(`"$0"`), cells(" $0  "), cells(` "$0" `), replace("\n,", "\nNA,"), replace("\n", "\n\n"), replace("\n", "\n,,\n"), replace("\n", ",\n"), replace("1200", "1 200")},
		{same, prefix("Trees\n\n"), prefix("Trees,,\nCounted by,us,\n,,\n"), prefix("# Trees\n"), prefix("Trees,2024\n")},
		{same, replace(",", ";"), replace(",", "\t"), replace(",", ";", ".", ",", "1200", "1.200"), replace(",", "\t", ".", ",")},
		{same, replace("\n", "\r\n"), replace("\n", "\r"), func(s string) string { return strings.TrimSuffix(s, "\n") }},
		{same, prefix("\ufeff"), utf16(unicode.LittleEndian), utf16(unicode.BigEndian)},
	}
	contents := []string{cleanTable}
	for _, stage := range stages {
		var next []string
		for _, content := range contents {
			for _, change := range stage {
				next = append(next, change(content))
			}
		}
		contents = next
	}
	failures := 0
	for _, content := range contents {
		table, err := dataio.LoadTable(file(t, "TREES.CSV", content))
		if err != nil || rowsOf(table) != cleanRows || !slices.Equal(table.Names(), []string{"length", "count", "kind"}) {
			if t.Errorf("%q gave %v, %v", content, table, err); failures == 5 {
				return
			}
			failures++
		}
	}
}

func TestMatrices(t *testing.T) {
	for content, want := range map[string]string{
		"1,2,3\n4,5,6":                    "[2 3] [1 2 3 4 5 6]",
		"0,1,2\n3,4,5":                    "[2 3] [0 1 2 3 4 5]",
		"1,5;2,5\n3,5;4\n":                "[2 2] [1.5 2.5 3.5 4]",
		"Results, final\na;b\n1,5;2\n":    "[1 2] [1.5 2]",
		"Title\n1,2,3\n":                  "[1 3] [1 2 3]",
		"1.234,5.678\n":                   "[1 2] [1.234 5.678]",
		"1.234;0.5\n":                     "[1 2] [1.234 0.5]",
		"\"1,234\",0.5\n":                 "[1 2] [1234 0.5]",
		"\"1,234\",\"0,5\"\n":             "[1 2] [1.234 0.5]",
		"1.234.567,5;1'000;1,5E3;−2\n":    "[1 4] [1.2345675e+06 1000 1500 -2]",
		"sep=|\na|b\n+1|.5\n":             "[1 2] [1 0.5]",
		"# x,y\n1,?\nnull,-Infinity\n":    "[2 2] [1 NaN NaN -Inf]",
		"x\n1\n\"\"\n\n2\n":               "[3 1] [1 NaN 2]",
		",,\n,a,b\n,1,2\n":                "[1 2] [1 2]",
		"a,a\n16777216,123456789.0\n":     "[1 2] [1.6777216e+07 1.2345679e+08]",
		"a\n1.234.567\n1.234\n":           "[2 1] [1.234567e+06 1234]",
		"# a note\nn\n1 234\n":            "[1 1] [1234]",
		"# two words\n1, 2, 5\n3, 4, 6\n": "[2 3] [1 2 5 3 4 6]",
		"1,2\n3.5,4.5\n":                  "[2 2] [1 2 3.5 4.5]",
		"1,,3\n4,5,6\n":                   "[2 3] [1 NaN 3 4 5 6]",
		"a,b,\n1,2,\n3,4,5\n6,7,\n8,9,0":  "[4 3] [1 2 NaN 3 4 5 6 7 NaN 8 9 0]",
	} {
		if x, err := dataio.Load(file(t, "x.csv", content)); err != nil || spelled(x) != "float32 "+want {
			t.Errorf("%q gave %v, %v; want %s", content, x, err, want)
		}
	}
}

func TestAmbiguityNamesItsPlaceAndItsOption(t *testing.T) {
	for _, c := range []struct {
		content, place, advice string
		option                 dataio.Option
		want                   string
	}{
		{"a;b\n7;1.234\n", `line 2, column 2 ("b")`, "Decimal(',')", dataio.Decimal(','), "int64 [1] [7], int64 [1] [1234]"},
		{"a\tb\n7\t1,234\n", "line 2, column 2", "Decimal(',')", dataio.Decimal(','), "int64 [1] [7], float64 [1] [1.234]"},
		{"a\n\"1,234\"\n", "line 2, column 1", "Decimal('.')", dataio.Decimal('.'), "int64 [1] [1234]"},
		{"x\n1,5\n2,25\n", "line 2, column 1", "Decimal(',')", dataio.Decimal(','), "float64 [2] [1.5 2.25]"},
		{"x\n1,5\n2\n3\n", "line 2, column 2", "Decimal", dataio.Decimal(','), "float64 [3] [1.5 2 3]"},
		{"a;b\n1.5;2,5\n", "line 2, column 2", "dataio.Text", dataio.Text("a"), `string[1] ["1.5"], float64 [1] [2.5]`},
		{"0,1\n0.5,2.5\n", "line 1, column 1", "Header(true)", dataio.Header(true), "float64 [1] [0.5], float64 [1] [2.5]"},
		{"\nplace,2019,2020\nRome,4,5\n", "line 2, column 2", "Header(true)", dataio.Header(true), `string[1] ["Rome"], int64 [1] [4], int64 [1] [5]`},
		{"1,2,3\n9,4,6\n5,0,7\n", "line 1, column 1", "Header(true)", dataio.Header(true), "int64 [2] [9 5], int64 [2] [4 0], int64 [2] [6 7]"},
		{"kind,7\na,1\nb,2\na,3\nb,4\n", "line 1, column 2", "Header(true)", dataio.Header(true), `string[4] ["a" "b" "a" "b"], int64 [4] [1 2 3 4]`},
		{"s,400.5,401.0,401.5\na,0.11,0.12,0.14\nb,0.21,0.22,0.25\n", "line 1, column 2", "Header(true)", dataio.Header(true), `string[2] ["a" "b"], float64 [2] [0.11 0.21], float64 [2] [0.12 0.22], float64 [2] [0.14 0.25]`},
		{"532.1,405.7\n0.1,0.3\n0.2,0.1\n0.4,0.2\n", "line 1, column 1", "Header(true)", dataio.Header(true), "float64 [3] [0.1 0.2 0.4], float64 [3] [0.3 0.1 0.2]"},
		{"0\n0.25\n-1.5\n", "line 1, column 1", "Header(true)", dataio.Header(true), "float64 [2] [0.25 -1.5]"},
		{"0,1\nash,oak\n", "line 1, column 1", "Header(true)", dataio.Header(true), `string[1] ["ash"], string[1] ["oak"]`},
		{"n,day\n1,01/01/2024\n2,01/02/2024\n", `line 3, column 2 ("day")`, "DayFirst(true)", dataio.DayFirst(true), `int64 [2] [1 2], string[2] ["2024-01-01" "2024-02-01"]`},
		{"n,x\n1,\"1,5\"\n", "line 2, column 2", "Decimal(',')", dataio.Decimal(','), "int64 [1] [1], float64 [1] [1.5]"},
		{"ids\tx\n1,2\t1.250\n", "line 2, column 2", "Decimal('.')", dataio.Decimal('.'), `string[1] ["1,2"], float64 [1] [1.25]`},
		{"a\x00,\x00b\x00\n\x001\x00,\x002\x00", "UTF-16", `Encoding("utf-16le")`, dataio.Encoding("utf-16le"), "int64 [1] [1], int64 [1] [2]"},
		{"a,b\n1,2\n3,4\nTotal,6\n", "line 4, column 1", "MaxRows(2)", dataio.MaxRows(2), "int64 [2] [1 3], int64 [2] [2 4]"},
		{"age,deck\n22.0,\n,\n,C\n", "line 3, column 1", "KeepEmptyRows(true)", dataio.KeepEmptyRows(true), `float64 [3] [22 NaN NaN], string[3] ["" "" "C"]`},
		{"x,y\n0.5,1.5\n,\n2.5,3.5\n", "line 3, column 1", "KeepEmptyRows(false)", dataio.KeepEmptyRows(false), "float64 [2] [0.5 2.5], float64 [2] [1.5 3.5]"},
		{"id,7\n1,2\n", "line 1, column 1", "Header(true)", dataio.Header(true), "int64 [1] [1], int64 [1] [2]"},
		{"ash\noak\n", "line 1, column 1", "Header(false)", dataio.Header(false), `string[2] ["ash" "oak"]`},
		{"1 234\n5 678\n", "line 2, column 1", "Separator", dataio.Separator(','), `int64 [2] [1234 5678]`},
		{"1 234\n5 678.5\n", "line 2, column 1", "Separator", dataio.Separator(' '), `int64 [2] [1 5], float64 [2] [234 678.5]`},
		{"unit price\n1 234\n5 678\n", "line 2, column 1", "Separator", dataio.Separator(','), `int64 [2] [1234 5678]`},
		{"1,a;b\n2,c;d\n", "line 1, column 1", "Separator", dataio.Separator(','), `int64 [2] [1 2], string[2] ["a;b" "c;d"]`},
		{"Made,today\na,b\n1,2\n3,4\n", "line 2, column 1", "SkipRows(1)", dataio.SkipRows(1), "int64 [2] [1 3], int64 [2] [2 4]"},
		{"a,b,c\n,m,kg\n1,2,3\n4,5,6\n", "line 2, column 2", "SkipRows(2) and dataio.Names", dataio.SkipRows(2), "int64 [2] [1 4], int64 [2] [2 5], int64 [2] [3 6]"},
		{"a,b\n1,2\n3,4\n5", "line 4, column 2", "MaxRows(2)", dataio.MaxRows(2), "int64 [2] [1 3], int64 [2] [2 4]"},
		{"a,b\n1,caf\xe9\n", "line 2, column 2", `Encoding("windows-1252")`, dataio.Encoding("windows-1252"), `int64 [1] [1], string[1] ["café"]`},
		{"a\n0.5\n9007199254740993\n", "line 3, column 1", "As(tensor.Float64)", dataio.As(tensor.Float64), "float64 [2] [0.5 9.007199254740992e+15]"},
	} {
		_, err := dataio.LoadTable(file(t, "x.csv", c.content))
		wantError(t, err, c.place, c.advice)
		if table, err := dataio.LoadTable(file(t, "x.csv", c.content), c.option); err != nil || rowsOf(table) != c.want {
			t.Errorf("%q with its option gave %v, %v", c.content, table, err)
		}
	}
}

func TestNumbersAreNeverSpoiled(t *testing.T) {
	for _, c := range []struct {
		cell    string
		options options
		want    string
	}{
		{"16777217", nil, "float32 would turn 16777217 into 16777216"},
		{`"16,777,217"`, nil, "float32 would turn 16777217"},
		{"9007199254740993", nil, "float32 would turn 9007199254740993"},
		{"1e39", nil, "too large for float32"},
		{"70000", options{dataio.As(tensor.Float16)}, "too large for float16"},
		{"256", options{dataio.As(tensor.Uint8)}, "uint8 cannot hold 256"},
		{"1.5", options{dataio.As(tensor.Int32)}, "int32 cannot hold 1.5"},
		{"NA", options{dataio.As(tensor.Int64)}, "int64 cannot hold NaN"},
		{"0x10", nil, "LoadTable"}, {"1_000", nil, "not a number"}, {"1e999", nil, "not a number"}, {"12%", nil, "not a number"},
		{`"1`, nil, "never closed"},
	} {
		_, err := dataio.Load(file(t, "x.csv", "a,b\n1,2\n3,"+c.cell+"\n"), c.options...)
		wantError(t, err, "line 3, column 2", c.want)
	}
	x, err := dataio.Load(file(t, "x.txt", " 16777217   2 \n3 4\n"), dataio.Separator(' '), dataio.As(tensor.Float32))
	check(t, err)
	wantSame(t, "rounding on request", x, tensor.Of([][]float32{{16777216, 2}, {3, 4}}))
}

func TestNumbersAreRoundedAsStrconvDoes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		cells := rapid.SliceOfN(rapid.StringMatching(`-?[0-9]{1,12}\.[0-9]{0,12}(e-?[0-9]{1,2})?`), 1, 50).Draw(r, "cells")
		for i, got := range loadTable(t, "x\n"+strings.Join(cells, "\n")).Column("x").Float64s() {
			if want, _ := strconv.ParseFloat(cells[i], 64); math.Float64bits(got) != math.Float64bits(want) {
				r.Fatalf("%s gave %v", cells[i], got)
			}
		}
	})
}

func TestHeadersOfText(t *testing.T) {
	for content, want := range map[string]string{
		"text,label\na,yes\nb,no\nc,yes\nd,no\n": "[text label] 4",
		"a,yes\nb,no\nc,yes\n":                   "[column1 column2] 3",
		"5.1,3.5,ash\n4.9,3.0,oak\n":             "[column1 column2 column3] 2",
		",x\n0,1.5\n1,2.5\n":                     "[column1 x] 2",
		"id,tags\n1,a;b\n2,c;d\n":                "[id tags] 2",
		"n\tquote\n1\t\"Hi,\" she said\n":        "[n quote] 1",
	} {
		if table := loadTable(t, content); fmt.Sprint(table.Names(), table.Len()) != want {
			t.Errorf("%q gave %v", content, table)
		}
	}
}

var hostileTexts = []string{
	"=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "\r", "'=1", "'", "'tis", "007", "1e5", "1-2", "NA", "TRUE", " a ", "a\r\nb", `say "a"`, "a;=1", "日本", "# a", "sep=;", "\ufeff",
}

func TestTextStaysText(t *testing.T) {
	texts := tensor.Of(hostileTexts)
	uri := vfs.Join(folder(t), "x.csv")
	check(t, dataio.NewTable([]string{"=name", "2020"}, texts, tensor.Arange(texts.Size()).Neg()).Save(uri))
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(contentOf(t, uri), "\ufeff"))).ReadAll()
	check(t, err)
	for _, row := range rows {
		if _, err := strconv.ParseFloat(row[0], 64); err == nil || strings.ContainsAny((strings.TrimLeft(row[0], " ") + "x")[:1], "=+-@\t\r") {
			t.Errorf("a spreadsheet would not keep %q", row[0])
		}
	}
	table, err := dataio.LoadTable(uri)
	check(t, err)
	wantSame(t, "the texts", table.Column("=name"), texts)
	wantSame(t, "the numbers", table.Column("2020"), tensor.Arange(texts.Size()).Neg())
}

func TestLabelsAgreeBetweenTables(t *testing.T) {
	train, test := loadTable(t, "x,kind,n\n1,oak,10\n2,ash,9\n3,elm,10\n"), loadTable(t, "kind,x,n\noak,4,10.0\n,5,\nyew,6,9\n")
	classes := train.Classes("kind")
	wantSame(t, "training labels", train.Labels("kind", classes), tensor.Of([]int{2, 0, 1}))
	wantSame(t, "test labels", test.Take(tensor.Of([]int{0})).Labels("kind", classes), tensor.Of([]int{2}))
	wantSame(t, "numbers as labels", test.DropMissing().Labels("n", train.Classes("n")), tensor.Of([]int{1, 0}))
	wantError(t, tensor.Try(func() { test.Labels("kind", classes) }), "line 3, column 1", `DropMissing("kind")`)
	wantError(t, tensor.Try(func() { test.DropMissing("kind").Labels("kind", classes) }), "line 4", `"yew" is not one of the classes ["ash" "elm" "oak"]`)
	wantError(t, tensor.Try(func() { train.Features() }), `"kind" holds string, such as "oak" in line 2`, "Drop")
	wantError(t, tensor.Try(func() { train.Drop("Kind") }), `no column "Kind"`, `["x" "kind" "n"]`)
	wantSame(t, "features", train.With("x", tensor.Of([]float32{0.5, 1, 2})).Drop("kind").Features(), tensor.Of([][]float32{{0.5, 10}, {1, 9}, {2, 10}}))
	wantSame(t, "the original", train.Select("n", "x").Features("x"), tensor.Of([][]float32{{1}, {2}, {3}}))
	a, b := train.Split(0.7)
	if got := append(a.Column("x").Ints(), b.Column("x").Ints()...); a.Len() != 2 || !slices.Equal(slices.Sorted(slices.Values(got)), []int{1, 2, 3}) {
		t.Errorf("the split gave %v and %v", a, b)
	}
}

func TestDisplayKeepsTextAsText(t *testing.T) {
	table := dataio.NewTable([]string{"<b>"}, tensor.Of([]string{"<script>alert(1)</script>", "\x1b[2J\n"}))
	for j := range 100 {
		table = table.With(fmt.Sprint("wide", j), tensor.Arange(2))
	}
	bundle := display.Render(table.Take(tensor.Arange(1000).Minimum(1)))
	text, page := bundle[display.Text], bundle[display.HTML]
	if !strings.Contains(page, "&lt;script&gt;") || strings.Contains(page, "<script") || !strings.Contains(page, "&lt;b&gt;") || !strings.Contains(page, "wide99") {
		t.Errorf("the HTML is %s", page)
	}
	lines := strings.Split(text, "\n")
	if !strings.Contains(text, `\x1b[2J\n`) || len(lines) != 14 || len([]rune(lines[1])) > 100 {
		t.Errorf("the text is\n%s", text)
	}
}

func TestOptionsThatAFunctionNeverUsesAreRefused(t *testing.T) {
	uri := file(t, "x.csv", "a\n1\n")
	_, err := dataio.LoadTable(uri, dataio.Channels(1))
	wantError(t, err, "LoadTable: the option Channels does not apply")
	_, err = dataio.Load(uri, dataio.Columns("a"))
	wantError(t, err, "Load: the option Columns does not apply")
	_, err = dataio.Shards(uri, dataio.Classes("a"))
	wantError(t, err, "Shards: the option Classes does not apply")
	_, err = dataio.ImageFolder(uri, dataio.Option{})
	wantError(t, err, "ImageFolder: the option Option{} does not apply")
}

func TestLoadSendsAColumnOfTextToLoadTable(t *testing.T) {
	_, err := dataio.Load(file(t, "pets.csv", "kind,mass\ncat,4\ndog,20\ncat,5\n"))
	wantError(t, err, "is not a number; its column is text, so use LoadTable")
}
