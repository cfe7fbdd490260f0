package dataio_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// fuzzLoad checks that a file is refused with a cause, or gives a tensor that survives another trip.
func fuzzLoad(f *testing.F, name string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		x, err := dataio.Load(file(t, name, content), dataio.MaxBytes(1<<20))
		if code := status.CodeOf(err); code == status.Unknown || code == status.Internal {
			t.Fatal(err)
		}
		if err == nil && x.Size() > 0 {
			wantSame(t, "a second trip", saveAndLoad(t, name, x, dataio.Header(false)), x)
		}
	})
}

func FuzzNPY(f *testing.F) {
	fuzzLoad(f, "x.npy", npyOf("'>U2'", "(1,)", "\x00\x00\x00a\x00\x00\x00\x00"), saved(f, "x.npy", tensor.Ones(2).As(tensor.BFloat16)),
		npyWith(`{"shape": (1, 2), "fortran_order": True, "descr": ">i2"}`, "abcd"), saved(f, "x.npy.gz", tensor.Of(true)))
}

func FuzzIDX(f *testing.F) {
	fuzzLoad(f, "x.idx", saved(f, "x.idx", tensor.Ones(2, 1)), saved(f, "x.idx.gz", tensor.Of(int16(3))))
}

func FuzzImage(f *testing.F) {
	fuzzLoad(f, "x.png", saved(f, "x.png", tensor.Ones(2, 2, 4)), saved(f, "x.jpg", tensor.Ones(2, 2, 3)), contentOf(f, "testdata/restarts.jpg"), "P5 1 1 255 a")
}

func FuzzParquet(f *testing.F) {
	f.Add(savedTable(f, "x.parquet", loadTable(f, everyType)))
	f.Fuzz(func(t *testing.T, content string) {
		if table, err := dataio.LoadTable(file(t, "x.parquet", content), dataio.MaxBytes(1<<20)); err == nil {
			_ = table.String()
		} else if status.CodeOf(err) == status.Unknown {
			t.Fatal(err)
		}
	})
}

func FuzzMatrix(f *testing.F) {
	fuzzLoad(f, "x.csv", "a,b\n1,2.5\n", "Title\r\n\r\n1.234,5;NA\r\n-1e3;\"7\"", "sep=|\n1 234|inf\n")
}

func FuzzNPZ(f *testing.F) {
	f.Add(saved(f, "x.npz", tensor.Ones(2)))
	f.Add(zipOf("x.npy", "abc", 100))
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := dataio.LoadAll(file(t, "x.npz", content)); status.CodeOf(err) == status.Unknown {
			t.Fatal(err)
		}
	})
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{cleanTable, "# note\n,a\tb\n\"x\"\"\ny\"\t'=1\n", "\xff\xfea\x00\n\x001\x00", "id\n9007199254740993\n", "1.5,2\n-2.5e-3,7\r\n3.25,16777217\n", "1,5;2\n2,25;3\n"} {
		f.Add(seed)
	}
	f.Fuzz(checkTable)
}

func checkTable(t *testing.T, content string) {
	uri := file(t, "x.csv", content)
	table, err := dataio.LoadTable(uri)
	if err != nil {
		return
	}
	for _, name := range table.Names() {
		if x := table.IsMissing(name); x.Size() != table.Len() {
			t.Fatalf("%q: column %q has %d of the rows of\n%v", content, name, x.Size(), table)
		}
	}
}

func FuzzTextSurvives(f *testing.F) {
	for _, text := range hostileTexts {
		f.Add(text, "b")
	}
	f.Fuzz(checkTextSurvives)
}

func checkTextSurvives(t *testing.T, a, b string) {
	if !utf8.ValidString(a) || !utf8.ValidString(b) || strings.ContainsRune(a+b, 0) || a+b == "" {
		return
	}
	for _, name := range []string{"x.csv", "x.tsv"} {
		texts, uri := tensor.Of([]string{a, b}), vfs.Join(folder(t), name)
		for _, table := range []*dataio.Table{dataio.NewTable([]string{"p"}, texts), dataio.NewTable([]string{"p", "q"}, texts, texts)} {
			check(t, table.Save(uri))
			back, err := dataio.LoadTable(uri)
			if err != nil || back.Len() != 2 || spelled(back.Column("p")) != spelled(texts) {
				t.Fatalf("%q gave %v, %v", contentOf(t, uri), back, err)
			}
		}
	}
}

// Random bytes seldom make a table, so this draws from the pieces that matter.
func TestTablesOfAwkwardPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ",", ";", "\t", "\n", "\n", "\r", " ", `"`, "'", ".", "-", "e", "1", "0", "234", "2019", "16777217", "p", "NA", "# ", "="}
	draw := func(most int) (text string) {
		for range random.IntN(most) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 300 {
		checkTable(t, draw(12))
		checkTable(t, draw(6)+"\n"+strings.Repeat(draw(6)+"\n", 3))
		checkTextSurvives(t, draw(5), draw(5))
	}
}
