package dataio_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// cellsTable loads a table whose column "c" has cells, which bars separate.
func cellsTable(t *testing.T, cells string) *dataio.Table {
	return loadTable(t, "c,n\n\""+strings.ReplaceAll(cells, "|", "\",1\n\"")+"\",1\n")
}

func TestDatesInTextAreNeverOrderedByLetters(t *testing.T) {
	for _, c := range []struct{ cells, bound, cell, cure string }{
		{"9/24/06|12/10/23", "1990-01-01", "9/24/06", "AsTimes"},
		{"9/24/06|12/10/23", "1/1/90", "9/24/06", "AsTimes"},
		{"9/24/06|12/10/23", "1990", "9/24/06", "AsTimes"},
		{"|1/31/2024|2/1/2024|pending", "2024-01-01", "1/31/2024", "AsTimes"},
		{"2024-01-31|3-Feb-24|2024-02-01", "2024-01-01", "3-Feb-24", "AsTimes"},
	} {
		table := cellsTable(t, c.cells)
		x := table.Column("c")
		for _, order := range []func(){
			func() { table.Between("c", c.bound, nil) }, func() { table.Between("c", nil, c.bound) },
			func() { table.Sort("n", "c") }, func() { table.SortDescending("c") }, func() { table.GroupBy("n").Max() },
			func() { table.GroupBy().Aggregate(dataio.Min("c")) },
			func() { x.GreaterEqual("2024-01-01") }, func() { tensor.Of("2024-01-01").Less(x) }, func() { x.Clip("2024-01-01", "2025-01-01") },
			func() { x.Max() }, func() { x.ArgMin(0) },
		} {
			wantError(t, tensor.Try(order), c.cell, c.cure)
		}
		wantSame(t, "numbered", x.Unique().Take(0, x.Unique().SearchSorted(x)), x)
	}
	spelled := cellsTable(t, "pending|1/31/2024")
	wantError(t, tensor.Try(func() { spelled.IsIn("c", "2024-01-31") }), `"1/31/2024"`, "AsTimes")
	wantSame(t, "the same spelling", spelled.IsIn("c", "1/31/2024"), tensor.Of([]bool{false, true}))
	due := cellsTable(t, "2024-02-01|pending|2024-01-31")
	wantError(t, tensor.Try(func() { due.Between("c", "2024-01-01", nil) }), "line 3", `"pending"`, "AsTimes")
	wantError(t, tensor.Try(func() { due.Between("c", time.Now(), nil) }), "AsTimes")
	wantError(t, tensor.Try(func() { due.GroupBy().Max("c") }), `"pending"`)
	wantError(t, tensor.Try(func() { due.AsTimes("c", time.DateOnly) }), `"pending"`, "MapText")
	wantError(t, tensor.Try(func() { cellsTable(t, "oak|elm").Between("c", "2024-01-01", nil) }), `"oak"`)
	wantContents(t, due.Sort("c").Drop("n"), "c string 2024-01-31|2024-02-01|pending")
}

func TestAWordAmongNumbersIsNotOrderedAsText(t *testing.T) {
	table := cellsTable(t, "9.5|-|17")
	for _, order := range []func(){
		func() { table.Sort("c") }, func() { table.GroupBy().Max("c") }, func() { table.Between("c", "1", "20") },
	} {
		wantError(t, tensor.Try(order), "line 3", `"-" is not a number`, "AsNumbers")
	}
	wantError(t, tensor.Try(func() { cellsTable(t, "2 days 07:33:20|11 days 13:46:40").Sort("c") }), "is a duration", "Parquet")
	wantContents(t, table.AsNumbers("c").GroupBy().Max("c"), "c float64 17")
}

func TestTimesWithNoZoneMustBeGivenOne(t *testing.T) {
	york, err := time.LoadLocation("America/New_York")
	check(t, err)
	table := cellsTable(t, "2019-03-09 20:21:09||2019-03-23 20:21:09").Drop("n")
	wantError(t, tensor.Try(func() { table.InZone("c", york) }), "AssumeZone")
	local := table.AssumeZone("c", york)
	wantContents(t, local, "c time 2019-03-09 20:21:09-05:00||2019-03-23 20:21:09-04:00")
	wantContents(t, local.InZone("c", time.UTC), "c time 2019-03-10 01:21:09+00:00||2019-03-24 00:21:09+00:00")
	wantError(t, tensor.Try(func() { local.AssumeZone("c", york) }), "InZone")
	for clock, times := range map[string]string{"2019-03-10 02:30:00": "0 times", "2019-11-03 01:30:00": "2 times"} {
		wantError(t, tensor.Try(func() { cellsTable(t, "2019-01-01 00:00:01|"+clock).AssumeZone("c", york) }), "line 3", times)
	}
	wantError(t, tensor.Try(func() { cellsTable(t, "9/24/06|12/10/23").AsTimes("c", "%m/%d/%y") }), `"1/2/06"`)
}

func TestOtherTextIsOrderedByLetters(t *testing.T) {
	for cells, want := range map[string]string{
		"10001|02134|9021": "02134|10001|9021", "9|B/7 40112|10": "10|9|B/7 40112", "Up|9|Jaws|1917|Heat": "1917|9|Heat|Jaws|Up",
	} {
		wantContents(t, cellsTable(t, cells).Sort("c").Drop("n"), "c string "+want)
	}
	wantSame(t, "codes", cellsTable(t, "10001|02134").Between("c", "02", "03"), tensor.Of([]bool{false, true}))
}

func TestExtremesOfTimes(t *testing.T) {
	x := tensor.Of([][]string{{"2024-10-27 02:10:00+01:00", "", "2024-10-27 02:50:00+02:00"}, {"", "0001-01-01", ""}, {"", "", ""}})
	wantSame(t, "Max", x.Max(), tensor.Of("2024-10-27 02:10:00+01:00"))
	wantSame(t, "Min", x.MinKeep(1), tensor.Of([][]string{{"2024-10-27 02:50:00+02:00"}, {"0001-01-01"}, {""}}))
	wantSame(t, "ArgMin", x.ArgMin(1), tensor.Of([]int{2, 1, 0}))
	wantSame(t, "ArgMax", x.ArgMax(1), tensor.Of([]int{0, 1, 0}))
	wantError(t, tensor.Try(func() { tensor.Of([]string{"oak"}).Max() }), `"oak"`, "dataio.Max")
}

func TestTheFirstDayOfYear1IsADate(t *testing.T) {
	for _, cells := range []string{"2024-01-31|0001-01-01|", "1/31/2024|1/1/0001|"} {
		table := cellsTable(t, cells).Drop("n")
		wantContents(t, table, "c date 2024-01-31|0001-01-01|")
		wantContents(t, table.Truncate("c", dataio.Year), "c date 2024-01-01|0001-01-01|")
		wantSame(t, "Between", table.Between("c", "0001-01-01", "2000-01-01"), tensor.Of([]bool{false, true, false}))
		wantSame(t, "Less", table.Column("c").Less("2000-01-01"), tensor.Of([]bool{false, true, false}))
		wantContents(t, loadTable(t, savedTable(t, "x.parquet", table)), contents(table))
	}
}

func TestTimesKeepTheirOwnOffsets(t *testing.T) {
	const winter, summer = "2024-03-01 00:30:00+01:00||2024-03-15 12:00:00+01:00", "2024-03-31 23:30:00+02:00|2024-04-01 00:30:00+02:00"
	const whole = "c time " + winter + "|" + summer + "; n int64 1|1|1|1|1"
	for _, table := range []*dataio.Table{cellsTable(t, winter+"|"+summer), dataio.Concat(cellsTable(t, winter), cellsTable(t, summer))} {
		for _, same := range []*dataio.Table{
			table, table.With("c", table.Column("c")), table.WithTimes("c", table.Times("c")), table.Truncate("c", dataio.Minute),
			loadTable(t, savedTable(t, "x.csv", table)), loadTable(t, savedTable(t, "x.jsonl", table)),
		} {
			wantContents(t, same, whole)
		}
		wantContents(t, table.Truncate("c", dataio.Month).GroupBy("c").Sum(), "c date 2024-03-01|2024-04-01; n int64 3|1")
		wantSame(t, "days", table.DropMissing().SortDescending("c").DatePart("c", dataio.Day), tensor.Of([]int{1, 31, 15, 1}))
		wantContents(t, table.GroupBy("n").Max(), "n int64 1; c time 2024-04-01 00:30:00+02:00")
		wantContents(t, cellsTable(t, "a").Drop("c").LeftJoin(table).Tail(1), "n int64 1; c time 2024-04-01 00:30:00+02:00")
		for k, march := range []*tensor.Tensor{
			table.Between("c", "2024-03-01", "2024-03-31 23:59"), table.Between("c", "2024-02-29T23:30Z", "2024-04-01"), table.Column("c").Less("2024-04-01"),
			table.IsIn("c", "2024-03-01 00:30", "2024-03-15T11:00Z", "2024-03-31 23:30", "2024-03-31 22:30"),
		} {
			wantSame(t, fmt.Sprint("March ", k), march, tensor.Of([]bool{true, false, true, true, false}))
		}
		wantError(t, tensor.Try(func() { table.FillMissing("2024-03-02", "c") }), "InZone")
		wantContents(t, table.FillMissing("2024-03-02 00:00+05:30", "c").Head(2).Tail(1), "c time 2024-03-02 00:00:00+05:30; n int64 1")

		wantError(t, table.Save(vfs.Join(folder(t), "x.parquet")), `"c"`, "InZone")
		wantContents(t, loadTable(t, savedTable(t, "x.parquet", table.Tail(2))), contents(table.Tail(2)))
		wantContents(t, loadTable(t, savedTable(t, "x.parquet", table.InZone("c", time.UTC).Tail(1))), "c time 2024-03-31 22:30:00+00:00; n int64 1")
		if paris, err := time.LoadLocation("Europe/Paris"); err == nil {
			wantContents(t, loadTable(t, savedTable(t, "x.parquet", table.InZone("c", paris))), whole)
		}
	}
}

func TestAsNumbersSaysWhereTheDecimalMarkGoes(t *testing.T) {
	for name, content := range map[string]string{"x.csv": "id,c\n1,\"1,200\"\n2,-\n", "x.jsonl": `{"id":1,"c":"1,200"} {"id":2,"c":"-"}`} {
		uri := file(t, name, content)
		table, err := dataio.LoadTable(uri)
		check(t, err)
		wantError(t, tensor.Try(func() { table.AsNumbers("c") }), "dataio.Decimal(',') to LoadTable")
		table, err = dataio.LoadTable(uri, dataio.Decimal('.'))
		check(t, err)
		wantContents(t, table.AsNumbers("c"), "id int64 1|2; c float64 1200|")
	}
}
