package dataio_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// everyType is as Save writes it.
const everyType = `"n","x","flag","day","at","zoned","zip","ticket","id"
1,0.5,True,2024-01-02,2024-01-02 03:04:05.000000006,2024-01-02 03:04:05+02:00,02134,220145,9007199254740993
2,,,,,,,-,
3,-2.0,False,1500-12-31,1969-12-31 00:00:00,2024-06-02 00:00:00.5+02:00,10001,B/7 40112,-1
`

// contents spells a table's names, types and values.
func contents(table *dataio.Table) string {
	var columns []string
	for _, name := range table.Names() {
		var rows []struct {
			Text string `table:"cell"`
		}
		if err := table.Select(name).Rename(name, "cell").Scan(&rows); err != nil {
			panic(err)
		}
		cells := make([]string, len(rows))
		for i, row := range rows {
			cells[i] = row.Text
		}
		columns = append(columns, name+" "+table.Type(name)+" "+strings.Join(cells, "|"))
	}
	return strings.Join(columns, "; ")
}

func wantContents(t *testing.T, table *dataio.Table, want string) {
	t.Helper()
	if got := contents(table); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func savedTable(t testing.TB, name string, table *dataio.Table) string {
	uri := vfs.Join(folder(t), name)
	check(t, table.Save(uri))
	return contentOf(t, uri)
}

func TestColumnsAreReadRightly(t *testing.T) {
	late := strings.Repeat("1,2\n", 300)
	for content, want := range map[string]string{
		// Text that looks like a number has no say in other columns.
		"host,s\n192.168.100.101,1.250\n":                      "host string 192.168.100.101; s float64 1.25",
		"code,s\n1.234.567,1.250\n":                            "code string 1.234.567; s float64 1.25",
		"ids,s\n\"1,2\",1.250\n\"3,4\",2.500\n":                "ids string 1,2|3,4; s float64 1.25|2.5",
		"ids,n\n\"1,2\",\"1,250\"\nx,0.5\n":                    "ids string 1,2|x; n float64 1250|0.5",
		"ids\ts\n1,2\t0.5\n":                                   "ids string 1,2; s float64 0.5",
		"host;x;n\n192.168.100.101;1,5;1.250\n":                "host string 192.168.100.101; x float64 1.5; n int64 1250",
		"a,b\n1,2\n-,3\n4,NA\n":                                "a string 1|-|4; b float64 2|3|",
		"zip,n\n02134,1\n10001,2\nNA,3\n":                      "zip string 02134|10001|; n int64 1|2|3",
		"id,n\n12345678901234567890123,1\n":                    "id string 12345678901234567890123; n int64 1",
		"x,x,x.1,x\n1,2,3,4\n":                                 "x int64 1; x.2 int64 2; x.1 int64 3; x.3 int64 4",
		"# of rooms,price\n3,100.5\n":                          "# of rooms int64 3; price float64 100.5",
		"# a,b\n1.0e+00,2.5e+00\n":                             "a float64 1; b float64 2.5",
		"# a b\n1.0e+00 2.5e+00\n3 4\n":                        "a float64 1|3; b float64 2.5|4",
		",0\n0,0.25\n1,-1.5\n":                                 "column1 int64 0|1; 0 float64 0.25|-1.5",
		"len\tkind\nr1\t1.5\ta\nr2\t2.5\tb\n":                  "column1 string r1|r2; len float64 1.5|2.5; kind string a|b",
		"\"x\" \"y\"\n\"1\" 0.5 3\n\"2\" 1.5 4\n":              "column1 int64 1|2; x float64 0.5|1.5; y int64 3|4",
		"21.0   4\t\"a b\"\n14.5   8\t\"c d\"\n":               "column1 float64 21|14.5; column2 int64 4|8; column3 string a b|c d",
		"name\tn\nAnn Lee\t1\n":                                "name string Ann Lee; n int64 1",
		"address\n12 Main\n14 Oak\n9 Elm\n1 A\n2 B":            "address string 12 Main|14 Oak|9 Elm|1 A|2 B",
		"a b\n1,5 2,5\n":                                       "a float64 1.5; b float64 2.5",
		"ids;s\n\"1,2\";0.5\n":                                 "ids string 1,2; s float64 0.5",
		"a,b,n\n**,**,x\n1,2,y\n3,4,z\n":                       "a string **|1|3; b string **|2|4; n string x|y|z",
		"a|b\n1|x\n":                                           "a int64 1; b string x",
		"on,n\nTRUE,1\nNA,2\nFALSE,3\n":                        "on bool TRUE||FALSE; n int64 1|2|3",
		"2024-01-02,true\n2024-01-03,false\n":                  "column1 date 2024-01-02|2024-01-03; column2 bool true|false",
		"d\n01/02/2024\n13/02/2024\n":                          "d date 2024-02-01|2024-02-13",
		"d\n1/2/2024 3:04 PM\n2/13/2024 12:00 AM\n":            "d time 2024-01-02 15:04:00|2024-02-13 00:00:00",
		"d\n31.01.2024\n2 Feb 2024\n2024/3/4\n":                "d date 2024-01-31|2024-02-02|2024-03-04",
		"d,n\n\"March 5, 2024\",1\n":                           "d date 2024-03-05; n int64 1",
		"d\n2024-01-02T03:04:05Z\n2024-01-02T03:04:05+01:00\n": "d time 2024-01-02 03:04:05+00:00|2024-01-02 03:04:05+01:00",
		"d,e,v,n\n2023-02-29,9/24/06,2024.1.5,1\n":             "d string 2023-02-29; e string 9/24/06; v string 2024.1.5; n int64 1",
		"d,n\n2024-01-02 03:04,1\n2024-01-02 03:04Z,2\n":       "d string 2024-01-02 03:04|2024-01-02 03:04Z; n int64 1|2",
	} {
		wantContents(t, loadTable(t, content), want)
	}
	wantContents(t, loadTable(t, "a,b\n"+late+"x,007\n").Tail(2), "a string 1|x; b string 2|007")
}

func TestALongFileReadsAsItsRowsDo(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, note := range []string{"", "\"a\nb\""} {
		var content strings.Builder
		const rows = 9000
		for i := range rows {
			fmt.Fprintf(&content, "%d,%s,word%d,%s\n\n", i, note, i%7, strings.Repeat("0", 80))
		}
		whole := "n,note,word,zeros\n" + content.String() + "0.5,,late,x\n"
		table := loadTable(t, whole)
		wantSame(t, "the numbers", table.Head(rows).Column("n"), tensor.Arange(rows).As(tensor.Float64))
		wantContents(t, table.Tail(2).Drop("note"), "n float64 8999|0.5; word string word4|late; zeros string "+strings.Repeat("0", 80)+"|x")
		wantError(t, tensor.Try(func() { table.Features("zeros") }), fmt.Sprint(`"x" in line `, strings.Count(whole, "\n")))
	}
}

func TestFeaturesTakeWhatIsANumberAndNameWhatIsNot(t *testing.T) {
	table := loadTable(t, "month,on,n,day\n01,true,1,2024-01-02\n12,,**,2024-01-03\n")
	wantSame(t, "features", table.AsNumbers("n").Drop("day").Features(), tensor.Of([][]float32{{1, 1, 1}, {12, float32(math.NaN()), float32(math.NaN())}}))
	wantError(t, tensor.Try(func() { table.Features("n") }), `"**" in line 3`, "AsNumbers")
	wantContents(t, loadTable(t, "x;n\n0,5;1.250\n1;-\n").AsNumbers("n"), "x float64 0.5|1; n float64 1250|")
	wantError(t, tensor.Try(func() { loadTable(t, "x;n\n1;1.250\n2;-\n").AsNumbers("n") }), "line 2", "dataio.Decimal")
	wantError(t, tensor.Try(func() { table.Features("day") }), "DatePart")
	wantSame(t, "labels", table.Head(1).Labels("on", []string{"FALSE", "TRUE"}), tensor.Of([]int{1}))
	wantError(t, tensor.Try(func() { loadTable(t, everyType).Column("id") }), "float64 would change 9007199254740993", "DropMissing")
}

func TestEveryTypeSurvivesEveryFormat(t *testing.T) {
	table := loadTable(t, everyType)
	if saved := savedTable(t, "x.csv", table); saved != everyType {
		t.Errorf("it was saved as\n%s", saved)
	}
	for _, name := range []string{"x.tsv", "x.parquet", "x.parquet.gz", "x.jsonl", "x.json"} {
		back, err := dataio.LoadTable(file(t, "no extension", savedTable(t, name, table)))
		check(t, err)
		if got, want := contents(back), contents(table); !strings.EqualFold(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
	gaps := table.Select("x", "flag", "day")
	wantContents(t, loadTable(t, savedTable(t, "x.csv", gaps)), contents(gaps))
	wantContents(t, table.With("at", table.Column("at")).With("zoned", table.Column("zoned")), contents(table))
	for _, name := range []string{"x.csv", "x.parquet"} {
		if empty, err := dataio.LoadTable(file(t, name, savedTable(t, name, table.Head(0)))); err != nil || empty.Len() != 0 || !slices.Equal(empty.Names(), table.Names()) {
			t.Errorf("%s with no rows gave %v, %v", name, empty, err)
		}
	}
}

func TestTextThatLooksLikeAnotherTypeComesBackAsText(t *testing.T) {
	for _, texts := range [][]string{{"1", "2"}, {"true", "NA"}, {"01/02/2024", ""}, {"2024-01-02T03:04:05Z", "2 Jan 2024"}, {"007", "NA"}, {"1,5", "2.5"}, {"x", "-1+1"}} {
		table := dataio.NewTable([]string{"a", "n"}, tensor.Of(texts), tensor.Arange(2))
		wantContents(t, loadTable(t, savedTable(t, "x.csv", table)), contents(table))
	}
}

func TestTablesThatVersion1Saved(t *testing.T) {
	const table = "# of rooms int64 1|2|3; 2020 float64 1.25|2.125|; day string 2024-01-02|01/02/2024|; " +
		"stamp string 2024-01-02T03:04:05Z|2024-01-03T03:04:05.120Z|; written string 2 Jan 2024|3 Feb 2024|4 Mar 2024; flag string TRUE|FALSE|TRUE; " +
		"zip string 02134|10001|NA; formula string =1+1|-x|'=1; note string café, noir|say \"a\"\nb| 1,5; ratio float64 0.1|1.234|5; " +
		"id int64 9007199254740993|-5|0; bool int64 1|0|1"
	for name, want := range map[string]string{
		"table.csv": table, "table.tsv": table, "column.csv": "address string 12 Main||14 Oak|9 Elm", "words.csv": "a string ash||elm; b string oak||yew",
		"empty.csv": "note string |", "matrix.tsv": "column1 float64 0|1.234|0.5; column2 float64 1|7.5|0.25; column3 float64 2||1e-09",
	} {
		got, err := dataio.LoadTable("testdata/version1/" + name)
		check(t, err)
		wantContents(t, got, want)
	}
}

// The first rows of these could be headers, and a table asks. But they are spelled as Save spells a matrix, which has none.
func TestMatricesThatVersion1Saved(t *testing.T) {
	for name, want := range map[string]string{
		"spectrum.csv": "[3 4] [400.5 401 401.5 402 0.11 0.12 0.14 0.1 0.21 0.22 0.25 0.0001]",
		"curve.tsv":    "[3 5] [0 0.25 0.5 0.75 1 0 1.234 NaN 1e-09 -3 9 7 4 2 +Inf]",
		"counts.csv":   "[3 4] [400 500 600 700 12 15 11 3 9 14 13 5]",
	} {
		uri := "testdata/version1/" + name
		if x, err := dataio.Load(uri); err != nil || spelled(x) != "float32 "+want {
			t.Errorf("%s gave %v, %v", name, x, err)
		}
		_, err := dataio.LoadTable(uri)
		wantError(t, err, "Header(false)")
		_, err = dataio.Load(file(t, name, strings.ReplaceAll(contentOf(t, uri), "\n", "\r\n"))) // another program's
		wantError(t, err, "Header(false)")
	}
	x, err := dataio.Load("testdata/version1/streets.csv", dataio.As(tensor.String))
	check(t, err)
	wantSame(t, "strings", x, tensor.Of([][]string{{"12 Main"}, {"14 Oak"}}))
}

func TestAmountsAreNeverLost(t *testing.T) {
	for _, amount := range []string{"$12", "(5)", "5-", "12%", "3 kg", "１２"} {
		content := "n,x\n1,2\n2," + amount + "\n3,-\n4,1\n5,7\n"
		table := loadTable(t, content)
		_, err := dataio.Load(file(t, "x.csv", content))
		for _, err := range []error{err, tensor.Try(func() { table.Features() }), tensor.Try(func() { table.AsNumbers("x") })} {
			wantError(t, err, fmt.Sprintf("%q", amount), "line 3", "MapText")
		}
		wantContents(t, table.MapText("x", strings.NewReplacer(amount, "6").Replace).AsNumbers("x").Select("x"), "x float64 2|6||1|7")
	}
}

func TestNumbersInJSONStrings(t *testing.T) {
	uri := file(t, "x.jsonl", `{"a":"1.5"} {"a":"-"} {"a":2}`)
	_, err := dataio.Load(uri)
	wantError(t, err, "row 2", `Missing("-")`)
	x, err := dataio.Load(uri, dataio.Missing("-"))
	check(t, err)
	wantSame(t, "the numbers", x, tensor.Of([][]float32{{1.5}, {float32(math.NaN())}, {2}}))
}

func TestJSONRecords(t *testing.T) {
	for content, want := range map[string]string{
		"{\"a\":1,\"b\":\"x\"}\r\n\r\n{\"b\":\"\\u00e9\",\"c\":[1, {\"d\":2}],\"a\":null}": `a float64 1|; b string x|é; c string |[1,{"d":2}]`,
		`{"a":NaN,"b":"\"NaN"} {"a":-Infinity}`:                                            `a float64 |-Inf; b string "NaN|`,
		"\ufeff [\n {\"a\": 1.5, \"b\": \"1\"},\n {\"a\": 2, \"b\": true}\n]\n":            "a float64 1.5|2; b string 1|true",
	} {
		wantContents(t, loadTable(t, content), want)
	}
	for content, want := range map[string]string{
		"{\"a\":1}\n{\"a\":nan}": "line 2", "{\"a\":1}\n{\"a\":": "cut short", `[{"a":1}`: "line 1", "[1,2]": "must be an object", `{"a":1,"a":2}`: "twice",
		`{"a":{"0":1,"1":2}}`: `orient="records"`, "[]": "no columns", `[{"a":1}] 2`: "more after",
	} {
		_, err := dataio.LoadTable(file(t, "x.json", content))
		wantError(t, err, want)
	}
}

func TestOtherKindsOfFileAreCalledSo(t *testing.T) {
	for content, want := range map[string]string{
		zipOf("[Content_Types].xml", "abc", 3): "Excel", zipOf("a.csv", "abc", 3): "zip archive", "ARROW1\x00\x00": "Feather", "\x80\x04\x95": "pickle",
		"\n<!DOCTYPE html>\n<p>a,b": "web page", saved(t, "x.png", tensor.Ones(1, 1)): "an image", "\x07\xfe\x00\x01\x02": "not text",
	} {
		_, err := dataio.LoadTable(file(t, "x.csv", content))
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "ncoding") {
			t.Errorf("%v speaks of encodings", err)
		}
	}
}

func TestDamagedParquetIsNeverMisread(t *testing.T) {
	table := loadTable(t, everyType).Select("n", "x", "ticket")
	whole := savedTable(t, "x.parquet", table)
	for i := range len(whole) {
		if _, err := dataio.LoadTable(file(t, "x.parquet", whole[:i])); status.CodeOf(err) != status.DataLoss {
			t.Fatalf("cut to %d bytes, it gave %v", i, err)
		}
		flipped := []byte(whole)
		flipped[i] ^= 0x55
		if got, err := dataio.LoadTable(file(t, "x.parquet", string(flipped)), dataio.MaxBytes(1<<20)); err == nil && got.Len() != table.Len() {
			t.Errorf("with byte %d changed, it gave %v", i, got)
		}
	}
}

func TestMissingAndTextApplyToEveryFormat(t *testing.T) {
	table := loadTable(t, "n,x,land,code\n-999,-999.0,NA,7\n2,0.5,NZ,8\n")
	for _, name := range []string{"x.csv", "x.parquet", "x.jsonl"} {
		got, err := dataio.LoadTable(file(t, name, savedTable(t, name, table)), dataio.Missing("NA", "-999"), dataio.Text("code"))
		check(t, err)
		wantContents(t, got, "n float64 |2; x float64 |0.5; land string |NZ; code string 7|8")
	}
}

func TestAnEmptyRowFarDownIsAQuestion(t *testing.T) {
	const rows = 200_000 // enough for several pieces
	content := "x,y\n" + strings.Repeat("0.25,1.5\n", rows) + ",\n2.5,3.5\n"
	_, err := dataio.LoadTable(file(t, "x.csv", content))
	wantError(t, err, fmt.Sprintf("line %d,", rows+2), "KeepEmptyRows")
	table, err := dataio.LoadTable(file(t, "x.csv", content), dataio.KeepEmptyRows(true))
	if check(t, err); table.Len() != rows+2 {
		t.Errorf("it has %d rows", table.Len())
	}
}

func TestHashesScanIntoUint64(t *testing.T) {
	var rows []struct{ Hash uint64 }
	if check(t, loadTable(t, "hash\n18446744073709551615\n5\n").Scan(&rows)); rows[0].Hash != math.MaxUint64 || rows[1].Hash != 5 {
		t.Errorf("got %v", rows)
	}
}

func TestColumnsAndMaxRows(t *testing.T) {
	for _, name := range []string{"x.csv", "x.parquet", "x.jsonl"} {
		uri := file(t, name, savedTable(t, name, loadTable(t, everyType)))
		table, err := dataio.LoadTable(uri, dataio.Columns("x", "n"), dataio.MaxRows(2))
		check(t, err)
		wantContents(t, table, "x float64 0.5|; n int64 1|2")
		_, err = dataio.LoadTable(uri, dataio.Columns("y"))
		wantError(t, err, `no column "y"`, `"ticket"`)
	}
}

func TestShardsMatchColumnsByName(t *testing.T) {
	root := folder(t)
	check(t, vfs.WriteFile(vfs.Join(root, "1.csv"), []byte("a,b\n1,10\n")))
	check(t, vfs.WriteFile(vfs.Join(root, "2.csv"), []byte("b,a\n20,2\n")))
	check(t, loadTable(t, "b,a\n30,3\n").Save(vfs.Join(root, "3.parquet")))
	data, err := dataio.Shards(vfs.Join(root, "*"))
	check(t, err)
	for range 6 { // whichever file an epoch begins with
		data, _ = dataio.Shards(vfs.Join(root, "*"))
		for batch, err := range data.Batches(3) {
			check(t, err)
			wantSame(t, "the sums", batch[0].Sum(0), tensor.Of([]float32{6, 60}))
		}
	}
	check(t, vfs.WriteFile(vfs.Join(root, "2.csv"), []byte("c,a\n20,2\n")))
	_, err = failureOf(data)
	wantError(t, err, "2.csv", `["c" "a"]`, "dataio.Columns")
}

func TestStructsBothWays(t *testing.T) {
	type Place struct{ PickupZone string }
	type Trip struct {
		Place
		At     time.Time
		Fare   float32 `json:"fare,omitempty"`
		Riders *uint8  `table:"riders"`
		Cash   bool
		Notes  []string `table:"-"`
	}
	two := uint8(2)
	trips := []Trip{{Place{"Soho"}, time.Date(2024, 1, 2, 3, 4, 5, 6, time.UTC), 0.1, &two, true, nil}, {Fare: 7}}
	table := dataio.TableOf(trips)
	wantContents(t, table, "PickupZone string Soho|; At time 2024-01-02 03:04:05.000000006|; fare float32 0.1|7; riders float64 2|; Cash bool true|false")
	var back []*Trip
	check(t, table.Rename("PickupZone", "pickup_zone").Scan(&back))
	wantContents(t, dataio.TableOf(back), contents(table))

	var counts []struct{ Riders int }
	wantError(t, table.Scan(&counts), "row 2", "make the field Riders a *int")
	wantError(t, table.Drop("riders").Rename("fare", "riders").Scan(&counts), "row 1", `cannot hold the float32 "0.1"`)
	wantError(t, table.Drop("riders").Scan(&counts), `no column "Riders"`)
	wantError(t, table.Scan(counts), "a pointer to a slice")
	wantError(t, tensor.Try(func() { dataio.TableOf([]struct{ A chan int }{}) }), `"A" is a chan int`)
	wantError(t, tensor.Try(func() { dataio.TableOf([]struct{ a int }{{a: 1}}) }), "no exported field")
	if counts != nil {
		t.Errorf("a failed Scan left %v", counts)
	}
}

func TestFieldsWithTextOrJSON(t *testing.T) {
	type Event struct {
		Host  netip.Addr
		Size  *big.Int
		Level slog.Level
		Tags  []string
		Raw   []byte
		Point struct{ X int }
	}
	events := []Event{{netip.MustParseAddr("10.0.0.1"), big.NewInt(7), slog.LevelWarn, []string{"a"}, []byte("b"), struct{ X int }{1}}, {}}
	table := dataio.TableOf(events)
	wantContents(t, table, `Host string 10.0.0.1|; Size string 7|; Level string WARN|INFO; Tags string ["a"]|; Raw string "Yg=="|; Point string {"X":1}|{"X":0}`)
	written, err := json.Marshal(events)
	check(t, err)
	for _, from := range []*dataio.Table{table, loadTable(t, string(written))} {
		var back []Event
		if check(t, from.Scan(&back)); !reflect.DeepEqual(back, events) {
			t.Errorf("got %v", back)
		}
	}
	wantError(t, table.Drop("Host").Rename("Tags", "Host").Scan(&events), "row 1", "Host is a netip.Addr")
}

func TestAColumnOfTimesComparesAsTimes(t *testing.T) {
	table := loadTable(t, "at,zoned,n\n2024-01-31 11:00,2024-01-31 12:00+02:00,1\n2024-03-01 00:00,2024-03-01 02:00+02:00,2\n,,3\n")
	at := table.Column("at")
	for k, c := range []struct {
		got  *tensor.Tensor
		want []bool
	}{
		{at.Greater("2024-01-31T08:00:00Z"), []bool{true, true, false}},
		{at.Less("2024-02-01"), []bool{true, false, false}},
		{at.Equal("2024-03-01"), []bool{false, true, false}},
		{at.NotEqual("2024-03-01"), []bool{true, false, true}},
		{at.GreaterEqual(time.Date(2024, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))), []bool{true, true, false}},
		{at.LessEqual(table.Column("zoned")), []bool{false, true, false}},
		{at.Equal(""), []bool{false, false, true}},
		{at.Equal(at), []bool{true, true, true}},
		{at.Equal("unknown"), []bool{false, false, false}},
		{table.Column("zoned").Less("2024-03-01 01:00"), []bool{true, false, false}}, // on the column's clock
		// What is made from the column is still times, on either side.
		{at.Take(0, tensor.Of([]int{2, 1})).LessEqual("2024-03-01"), []bool{false, true}},
		{at.Narrow(0, 1, 2).Equal("2024-03-01T00:00:00Z"), []bool{true, false}},
		{tensor.Of([]string{"2024-01-31T11:00:00.000000001", "2024-03-01", "2024-03-01"}).Greater(at), []bool{true, false, false}},
		{tensor.Concat(0, at, table.Column("zoned")).Equal(at.At(1)), []bool{false, true, false, false, true, false}},
		// Other text stays text, even with a time among it.
		{tensor.Of([]string{"2024-03-01 00:00", "oak", "2024-03-01"}).Equal("2024-03-01"), []bool{false, false, true}},
	} {
		wantSame(t, fmt.Sprint("comparison ", k), c.got, tensor.Of(c.want))
	}
	wantError(t, tensor.Try(func() { at.Greater("2024-2-1") }), `such as "2024-01-31"`)
	wantError(t, tensor.Try(func() { at.Greater("02/01/2024") }), `such as "2024-01-31"`)
	wantError(t, tensor.Try(func() { at.Narrow(0, 0, 2).Equal("01.03.2024") }), `such as "2024-01-31"`)
	wantError(t, tensor.Try(func() { tensor.Of("1/2/24").Less(at) }), `"1/2/24" is not one`)
	wantError(t, tensor.Try(func() { tensor.Of("soon").Less(time.Now()) }), `"soon" is not one`)
	wantError(t, tensor.Try(func() { at.Greater(2024) }), "string")
	// The hour that comes twice when summer time ends.
	night := tensor.Of([]string{"2024-10-27 02:10:00+01:00", "2024-10-27 02:50:00+02:00", "", "2024-10-27T01:10:00Z"})
	wantSame(t, "the order", night.ArgSort(0), tensor.Of([]int{2, 1, 0, 3}))
	wantSame(t, "the ids of times", night.Unique().SearchSorted(night), tensor.Of([]int{2, 1, 0, 2}))
	wantSame(t, "clipped", at.Clip("2024-01-31T08:00", "2024-02-01"), tensor.Of([]string{"2024-01-31 11:00:00", "2024-02-01", ""}))
	words := tensor.Of([]string{"oak", "2024-03-01", "", "2024-03-01 00:00"})
	wantSame(t, "the ids of words", words.Unique().SearchSorted(words.Narrow(0, 1, 3)), tensor.Of([]int{1, 0, 2}))
}

func TestWhatPandasDoesOtherwise(t *testing.T) {
	left, right := loadTable(t, "k,v\n1,a\n,b\n2,c\n"), loadTable(t, "k,v,id\n,x,1\n1,y,9007199254740993\n")
	wantContents(t, left.Join(right, "k"), "k float64 1; v string a; v_right string y; id int64 9007199254740993")
	wantContents(t, left.LeftJoin(right.Drop("v")), "k float64 1||2; v string a|b|c; id int64 9007199254740993||")
	huge := dataio.NewTable([]string{"n"}, tensor.Of([]int{math.MaxInt64, 1, -1}))
	wantContents(t, huge.GroupBy().Sum(), "n int64 9223372036854775807")
	wantError(t, tensor.Try(func() { huge.Head(2).GroupBy().Sum() }), "too large for int64")
}

func TestOperationsOnNoRows(t *testing.T) {
	none := randomTable(rand.New(rand.NewPCG(1, 2)), 3).Head(0)
	for code, operation := range operations() {
		if got := operation(none, none); got.Len() != 0 && !strings.Contains(code, "describe") && !strings.Contains(code, "corr") || got.String() == "" {
			t.Errorf("%s gave %v", code, got)
		}
	}
}

func TestMisuseOfTablesNamesTheCure(t *testing.T) {
	table := loadTable(t, everyType)
	many := dataio.NewTable([]string{"k"}, tensor.Zeros(50_000))
	for want, misuse := range map[string]func(){
		"a Bool for each of the 3 rows":  func() { table.Filter(table.Column("n")) },
		"from Unstack(1), or keep it":    func() { table.With("embedding", tensor.Zeros(3, 8)) },
		"cannot be negative":             func() { table.Head(-1) },
		`"B/7 40112" in line 4`:          func() { table.Tail(1).GroupBy("n").Mean("ticket") },
		`two columns are named "n"`:      func() { table.GroupBy("n").Mean("n") },
		"both int64 and string":          func() { table.Join(table.Select("zip").Rename("zip", "n")) },
		"share no column":                func() { table.Join(many) },
		"over the limit of 2147483647":   func() { many.Join(many) },
		"with a zone and times without":  func() { dataio.Concat(table.Select("at"), table.Select("zoned").Rename("zoned", "at")) },
		"the value none is string":       func() { table.FillMissing("none", "x") },
		"convert it with AsTimes":        func() { table.DatePart("zip", dataio.Year) },
		`"1/2/2024" is not one such as`:  func() { table.Between("day", "1/2/2024", nil) },
		`is not a time in the layout`:    func() { table.AsTimes("zip", "2006-01") },
		"an aggregate is zero":           func() { table.GroupBy().Aggregate(dataio.Aggregate{}) },
		"check the error of LoadTable":   func() { (*dataio.Table)(nil).Sort() },
		"the groups are nil or zero":     func() { new(dataio.Groups).Count() },
		"the share must lie from 0 to 1": func() { table.Quantile("x", 2) },
	} {
		wantError(t, tensor.Try(misuse), want)
	}
}

func TestTimesThatChangeTheirSpellingLate(t *testing.T) {
	rows := "when\n" + strings.Repeat("2024-02-29\nNA\n", 150)
	for last, want := range map[string]string{"2024-03-01": "date", "2024-03-01 08:30:00": "time", "Mar 1, 2024": "date", "soon": "string"} {
		table := loadTable(t, rows+`"`+last+`"`+"\n")
		if got := table.Column("when").Strings(); table.Type("when") != want || len(got) != 301 || !strings.HasPrefix(got[0], "2024-02-29") || (got[1] == "") == (want == "string") {
			t.Errorf("with %q last, the table is %v", last, table)
		}
	}
}

// The pieces that the cores take begin inside quoted cells, on blank lines and between rows.
func TestALargeFileGivesItsRowsInOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, style := range []struct{ note, end string }{{"plain", "\n"}, {"plain", "\r\n\r\n"}, {"one\n1,2,3\nthree", "\n"}} {
		const rows = 90_000
		var text strings.Builder
		text.WriteString("id,note,code\n")
		ids, notes := make([]int, rows), make([]string, rows)
		for i := range rows {
			ids[i], notes[i] = i, fmt.Sprint(style.note, strings.Repeat(".", 30), i%70_000)
			fmt.Fprintf(&text, "%d,\"%s\",%d%s", i, notes[i], i%7, style.end)
		}
		uri := file(t, "x.csv", text.String()+"0,last,x")
		for _, most := range []int{rows + 1, rows * 2 / 5} {
			table, err := dataio.LoadTable(uri, dataio.MaxRows(most))
			check(t, err)
			n := min(most, rows)
			if table.Len() != most || !slices.Equal(table.Column("id").Ints()[:n], ids[:n]) || !slices.Equal(table.Column("note").Strings()[:n], notes[:n]) {
				t.Errorf("with %q, the first %d rows are not those that were written", style, most)
			}
			if isText := table.Column("code").DType() == tensor.String; isText != (most > rows) {
				t.Errorf("with %q, the codes of %d rows are %v", style, most, table.Column("code").DType())
			}
		}
		want := fmt.Sprintf("line %d, column 3", strings.Count(text.String(), "\n")+1)
		if _, err := dataio.LoadTable(file(t, "y.csv", text.String()+"0,short\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q, a short last row gives %v, want %s", style, err, want)
		}
	}
}
