package dataio_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Run these with -benchtime 1x.

func seconds(f func()) float64 {
	runtime.GC()
	start := time.Now()
	f()
	return time.Since(start).Seconds()
}

func bestSeconds(f func()) float64 {
	best := math.Inf(1)
	for range 5 {
		best = min(best, seconds(f))
	}
	return best
}

// saveTrips writes trips.csv, and riders.parquet with a row for every tenth trip.
func saveTrips(b *testing.B, rows int) (dir string) {
	type trip struct {
		Pickup        time.Time
		Rider         int
		Zone          string
		Distance, Tip float64
		Cash          bool
	}
	random, trips := rand.New(rand.NewPCG(1, 2)), make([]trip, rows)
	for i := range trips {
		trips[i] = trip{time.Unix(1.55e9+random.Int64N(3e7), 0).UTC(), random.IntN(rows / 10), fmt.Sprint("Zone ", random.IntN(260)),
			math.Round(1e6*random.ExpFloat64()) / 1e5, float64(random.IntN(2000)) / 100, random.IntN(3) == 0}
	}
	dir = b.TempDir()
	check(b, dataio.TableOf(trips).Save(filepath.Join(dir, "trips.csv")))
	check(b, dataio.NewTable([]string{"Rider", "Age"}, tensor.Perm(rows/10), tensor.RandInt(80, rows/10)).Save(filepath.Join(dir, "riders.parquet")))
	return dir
}

const timePandas = `
import os, sys, timeit, pandas as pd
os.chdir(sys.argv[1])
trips, riders = pd.read_csv("trips.csv", parse_dates=["Pickup"]), pd.read_parquet("riders.parquet")
trips.to_parquet("trips.parquet")
for code in sys.stdin:
    print(timeit.timeit(code, number=1, globals=globals()), flush=True)
`

func BenchmarkTables(b *testing.B) {
	python := peer.Python(b, "pandas", "pyarrow")
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	var (
		dir           string
		trips, riders *dataio.Table
	)
	load := func(name string) *dataio.Table {
		table, err := dataio.LoadTable(filepath.Join(dir, name))
		check(b, err)
		return table
	}
	jobs := []struct {
		name, pandas string
		ours         func()
	}{
		{"csv", `pd.read_csv("trips.csv", parse_dates=["Pickup"])`, func() { load("trips.csv") }},
		{"parquet", `pd.read_parquet("trips.parquet")`, func() { load("trips.parquet") }},
		{"group-text", `trips.groupby("Zone")[["Distance", "Tip"]].mean()`, func() { trips.GroupBy("Zone").Mean("Distance", "Tip") }},
		{"group-int", `trips.groupby("Rider")[["Distance", "Tip"]].mean()`, func() { trips.GroupBy("Rider").Mean("Distance", "Tip") }},
		{"join", `trips.merge(riders, on="Rider")`, func() { trips.Join(riders, "Rider") }},
		{"sort", `trips.sort_values("Distance")`, func() { trips.Sort("Distance") }},
		{"sort-two", `trips.sort_values(["Zone", "Pickup"])`, func() { trips.Sort("Zone", "Pickup") }},
	}
	// measure has pandas write the Parquet file. The sides then take turns, so that a busy spell slows both.
	measure := func(rows int) (ours, theirs []float64) {
		const turns = 11
		dir = saveTrips(b, rows)
		pandas := exec.Command(python, "-c", timePandas, dir)
		requests, _ := pandas.StdinPipe() // these fail only on a command that has started
		answers, _ := pandas.StdoutPipe()
		check(b, pandas.Start())
		inPandas := func(code string) (seconds float64) {
			fmt.Fprintln(requests, code)
			_, err := fmt.Fscanln(answers, &seconds)
			check(b, err)
			return seconds
		}
		inPandas("pass")
		trips, riders = load("trips.csv"), load("riders.parquet")
		for _, job := range jobs {
			own, peer := make([]float64, turns), make([]float64, turns)
			for turn := range turns {
				own[turn], peer[turn] = seconds(job.ours), inPandas(job.pandas)
			}
			slices.Sort(own)
			slices.Sort(peer)
			ours, theirs = append(ours, own[turns/2]), append(theirs, peer[turns/2])
		}
		check(b, errors.Join(requests.Close(), pandas.Wait()))
		return ours, theirs
	}
	for b.Loop() {
		tenth, theirTenth := measure(100_000)
		ours, theirs := measure(1_000_000)
		for j, job := range jobs {
			b.ReportMetric(ours[j]/theirs[j], job.name+"/pandas")
			b.ReportMetric(ours[j]/tenth[j], job.name+"/tenth")
			b.ReportMetric(theirs[j]/theirTenth[j], job.name+"-pandas/tenth")
			b.Logf("%s: %.1f and %.0f ms, and in pandas %.1f and %.0f ms", job.name, 1e3*tenth[j], 1e3*ours[j], 1e3*theirTenth[j], 1e3*theirs[j])
		}
	}
}

func BenchmarkWideTables(b *testing.B) {
	measure := func(columns int) (load, features float64) {
		names := make([]string, columns)
		for j := range names {
			names[j] = fmt.Sprint("gene", j)
		}
		uri := filepath.Join(b.TempDir(), "x.csv")
		check(b, dataio.NewTable(names, tensor.Rand(columns, 20).Unstack(0)...).Save(uri))
		var table *dataio.Table
		load = bestSeconds(func() { table, _ = dataio.LoadTable(uri) })
		return load, bestSeconds(func() { table.Select(names...).Features(names...) })
	}
	for b.Loop() {
		loadTenth, featuresTenth := measure(5_000)
		load, features := measure(50_000)
		b.ReportMetric(load/loadTenth, "load/tenth")
		b.ReportMetric(features/featuresTenth, "features/tenth")
		b.ReportMetric(features, "features-s")
	}
}
