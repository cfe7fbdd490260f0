package dataio_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var pandasSeeds = flag.Int("pandas.seeds", 3, "how many pairs of random tables to compare with pandas")

type T = *dataio.Table

// randomTable has columns of every type, with ties and missing values.
func randomTable(random *rand.Rand, rows int) T {
	type row struct {
		ID    int       `table:"id"`
		Small int       `table:"k"`
		Wide  int       `table:"wide"`
		X     float64   `table:"x"`
		Tie   float64   `table:"tie"`
		On    bool      `table:"on"`
		Word  string    `table:"word"`
		Long  string    `table:"long"`
		At    time.Time `table:"at"`
	}
	all := make([]row, rows)
	for i := range all {
		all[i] = row{
			i, random.IntN(7) - 3, (random.IntN(rows+1)-rows/2)<<40 + random.IntN(2), random.NormFloat64() * math.Pow(10, float64(random.IntN(6)-2)),
			[]float64{math.NaN(), 0, math.Copysign(0, -1), 1.5, math.Nextafter(1.5, 2), -2}[random.IntN(6)], random.IntN(3) == 0,
			[]string{"", "ash", "Ash", "oak", "oak tree", "élm"}[random.IntN(6)], fmt.Sprint("a long prefix ", random.IntN(rows+1)),
			time.Unix(random.Int64N(3e9)-1e9, 1000*random.Int64N(1e6)).UTC(),
		}
		if i > 0 && random.IntN(8) == 0 {
			all[i].X, all[i].At = math.NaN(), time.Time{}
		}
	}
	return dataio.TableOf(all)
}

// operations pairs each operation on the tables a and b with the same in pandas.
func operations() map[string]func(a, b T) T {
	vector := func(x *tensor.Tensor) T { return dataio.NewTable([]string{"v"}, x) }
	all := map[string]func(a, b T) T{
		"a[(a.x > 0) & (a.word == 'oak')]": func(a, _ T) T { return a.Filter(a.Column("x").Greater(0).And(a.Column("word").Equal("oak"))) },
		"a[a['at'] >= '2000-06-01']":       func(a, _ T) T { return a.Filter(a.Column("at").GreaterEqual("2000-06-01")) },
		"a.head(5)":                        func(a, _ T) T { return a.Head(5) },
		"a.tail(5)":                        func(a, _ T) T { return a.Tail(5) },
		"a.dropna()":                       func(a, _ T) T { return a.DropMissing() },
		"a.ffill()":                        func(a, _ T) T { return a.FillForward() },
		"a.fillna({'x': a.x.median(), 'word': '?', 'at': pd.Timestamp('2000-01-01')})": func(a, _ T) T {
			return a.FillMissing(a.Median("x"), "x").FillMissing("?").FillMissing("2000-01-01", "at")
		},
		"pd.concat([a, b.drop(columns=['k', 'word']).assign(id=b.x)])":   func(a, b T) T { return dataio.Concat(a, b.Drop("k", "word").With("id", b.Column("x"))) },
		"a.drop(columns='at').describe().reset_index(names='statistic')": func(a, _ T) T { return a.Describe() },
		"a[['k', 'x', 'wide', 'on']].corr().reset_index(names='column')": func(a, _ T) T { return a.Correlation("k", "x", "wide", "on") },
		"a.groupby('word', as_index=False).mean(numeric_only=True)":      func(a, _ T) T { return a.GroupBy("word").Mean() },
		"a.groupby('k', as_index=False)[['word', 'at']].max()":           func(a, _ T) T { return a.GroupBy("k").Max("word", "at") },
		"a.groupby('k', as_index=False)[['x', 'id']].quantile(0.3)":      func(a, _ T) T { return a.GroupBy("k").Quantile(0.3, "x", "id") },
		"a.pivot_table('id', 'k', 'word', 'sum').reset_index()":          func(a, _ T) T { return a.Pivot("k", "word", dataio.Sum("id")) },
		"a.groupby('on', as_index=False).agg(x_count=('x', 'count'), n=('word', 'nunique'), x_std=('x', 'std'))": func(a, _ T) T {
			return a.GroupBy("on").Aggregate(dataio.Count("x"), dataio.CountDistinct("word").Named("n"), dataio.Std("x"))
		},
		"a.x.isna()":                             func(a, _ T) T { return vector(a.IsMissing("x")) },
		"a.word.isin(['ash', 'élm'])":            func(a, _ T) T { return vector(a.IsIn("word", "ash", "élm")) },
		"a.k.isin([-1, 2])":                      func(a, _ T) T { return vector(a.IsIn("k", []float64{-1, 2})) },
		"a.x.between(-0.5, 3)":                   func(a, _ T) T { return vector(a.Between("x", -0.5, 3)) },
		"a['at'] <= '1990-01-01 12:00'":          func(a, _ T) T { return vector(a.Between("at", nil, "1990-01-01 12:00")) },
		"a.word.str.contains('k t', na=False)":   func(a, _ T) T { return vector(a.Contains("word", "k t")) },
		"a.word.str.startswith('oak', na=False)": func(a, _ T) T { return vector(a.HasPrefix("word", "oak")) },
		"a.word.str.endswith('sh', na=False)":    func(a, _ T) T { return vector(a.HasSuffix("word", "sh")) },
		"a.word.str.contains('^[aA]', na=False)": func(a, _ T) T { return vector(a.Matches("word", "^[aA]")) },
		"a.assign(word=a.word.str.upper())":      func(a, _ T) T { return a.MapText("word", strings.ToUpper) },
		"pd.to_numeric(a.long.str[-2:], 'coerce').astype(float)": func(a, _ T) T {
			return vector(a.MapText("long", func(s string) string { return s[len(s)-2:] }).AsNumbers("long").Column("long").As(tensor.Float64))
		},
		"pd.to_datetime(a.k + 2003, format='%Y')":        func(a, _ T) T { return vector(a.Column("k").Add(2003)).AsTimes("v", "2006") },
		"(a['at'] - pd.Timestamp(0)).dt.total_seconds()": func(a, _ T) T { return vector(a.DatePart("at", dataio.UnixSeconds)) },
	}
	for _, names := range [][]string{{"k"}, {"wide"}, {"x"}, {"tie"}, {"long"}, {"at"}, {"word", "on", "tie"}} {
		list, _ := json.Marshal(names)
		add := func(code string, f func(a, b T) T) { all[strings.ReplaceAll(code, "KEYS", string(list))] = f }
		add("a.sort_values(KEYS, kind='stable')", func(a, _ T) T { return a.Sort(names...) })
		add("a.sort_values(KEYS, kind='stable', ascending=False)", func(a, _ T) T { return a.SortDescending(names...) })
		add("a[KEYS].drop_duplicates()", func(a, _ T) T { return a.Distinct(names...) })
		add("a.groupby(KEYS).size().reset_index(name='count')", func(a, _ T) T { return a.GroupBy(names...).Count() })
		add("a.groupby(KEYS, sort=False).size().sort_values(ascending=False, kind='stable').reset_index(name='count')", func(a, _ T) T { return a.Counts(names...) })
		// pandas would match missing keys with each other.
		add("a.merge(b.dropna(subset=KEYS), 'inner', KEYS, suffixes=('', '_right')).sort_values(['id', 'id_right'])", func(a, b T) T { return a.Join(b, names...) })
		add("a.merge(b.dropna(subset=KEYS).drop(columns=[] if 'on' in KEYS else 'on'), 'left', KEYS, suffixes=('', '_right'))", func(a, b T) T {
			if len(names) == 1 { // Booleans with gaps have no dtype in pandas
				b = b.Drop("on")
			}
			return a.LeftJoin(b, names...)
		})
	}
	for name, f := range map[string]func(*dataio.Groups, ...string) T{
		"mean": (*dataio.Groups).Mean, "sum": (*dataio.Groups).Sum, "min": (*dataio.Groups).Min, "max": (*dataio.Groups).Max, "median": (*dataio.Groups).Median, "std": (*dataio.Groups).Std,
	} {
		all["a.groupby(['word', 'k'], as_index=False)[['x', 'wide', 'on']]."+name+"()"] = func(a, _ T) T { return f(a.GroupBy("word", "k"), "x", "wide", "on") }
	}
	for name, part := range map[string]dataio.Part{
		"year": dataio.Year, "quarter": dataio.Quarter, "month": dataio.Month, "isocalendar().week": dataio.Week, "day": dataio.Day,
		"hour": dataio.Hour, "minute": dataio.Minute, "second": dataio.Second, "dayofweek": dataio.Weekday, "dayofyear": dataio.YearDay,
	} {
		all["a['at'].dt."+name+".astype(float)"] = func(a, _ T) T { return vector(a.DatePart("at", part).As(tensor.Float64)) }
	}
	for name, period := range map[string]dataio.Part{"Y": dataio.Year, "Q": dataio.Quarter, "M": dataio.Month, "W": dataio.Week, "D": dataio.Day, "h": dataio.Hour, "min": dataio.Minute, "s": dataio.Second} {
		all["a['at'].dt.to_period('"+name+"').dt.start_time"] = func(a, _ T) T { return a.Truncate("at", period).Select("at").Rename("at", "v") }
	}
	return all
}

// TestTablesWithPandas has pandas check each operation on random tables, and exchanges files with it.
func TestTablesWithPandas(t *testing.T) {
	python, dir := peer.Python(t, "pandas", "pyarrow"), t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	type comparison struct{ A, B, Code, Result string }
	var comparisons []comparison
	for seed := range *pandasSeeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		a, b := randomTable(random, []int{700, 3, 60, 250}[seed%4]), randomTable(random, 1+random.IntN(60))
		inputs := comparison{A: fmt.Sprint("a", seed, ".parquet"), B: fmt.Sprint("b", seed, ".parquet")}
		check(t, a.Save(path(inputs.A)))
		check(t, b.Save(path(inputs.B)))
		for code, operation := range operations() {
			inputs.Code, inputs.Result = code, fmt.Sprint(len(comparisons), ".parquet")
			check(t, operation(a, b).Save(path(inputs.Result)))
			comparisons = append(comparisons, inputs)
		}
	}
	list, _ := json.Marshal(comparisons)
	check(t, os.WriteFile(path("comparisons.json"), list, 0o600))
	ours := randomTable(rand.New(rand.NewPCG(1, 1)), 70_000) // more than a page, and than a dictionary
	for _, name := range []string{"ours.parquet", "ours.csv", "ours.jsonl"} {
		check(t, map[bool]T{true: ours, false: ours.Head(50)}[name == "ours.parquet"].Save(path(name)))
	}
	check(t, loadTable(t, everyType).Save(path("every.parquet")))
	if out, err := exec.Command(python, filepath.Join("testdata", "tables.py"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	theirs, _ := filepath.Glob(path("theirs.*"))
	want := contents(ours.Head(3000))
	for _, name := range theirs {
		got, err := dataio.LoadTable(name)
		if check(t, err); !strings.EqualFold(contents(got), want) {
			t.Errorf("%s gave\n%v", filepath.Base(name), got)
		}
	}
	got, err := dataio.LoadTable(path("types.parquet"))
	if check(t, err); len(theirs) != 9 {
		t.Errorf("pandas wrote %q", theirs)
	}
	wantContents(t, got, "i8 int64 -1|2; u32 int64 4294967295|0; u64 string 18446744073709551615|1; f16 float32 1.5|; f32 float32 0.1|2; "+
		"price float64 -12.34|; day date 2024-01-31|; ms time 2024-01-31 08:30:00.001|; paris time 2024-07-01 02:00:00+02:00|; clock string 08:30:00|; "+
		`kind string oak|oak; nothing float64 |; point.x int64 1|2; point.name string a|; tags string ["a",null]|[]; sizes string |[1,2]; `+
		"wait int64 90000000000|1000000000; gap float64 |90000; lap.time int64 2000000|3000000")
	_, err = dataio.LoadTable(path("nested.parquet"))
	wantError(t, err, `column "grid"`, "dataio.Columns")
	_, err = dataio.LoadTable(path("periods.parquet"))
	wantError(t, err, `column "month"`, "to_timestamp")
}
