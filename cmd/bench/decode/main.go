// Command decode times how long SmolLM2-135M takes for each token that it generates, from a cell,
// beside transformers in float32 and llama.cpp at 16 and 8 bits. It also prints the peak memory of loading.
//
//	go run ./cmd/bench/decode [-rounds N] [-tokens N]
//
// It needs gonabla, llama-bench, llama-quantize and a python3 with transformers on PATH, and it
// downloads the model. Every side uses GOMAXPROCS threads, starts from one token, and runs in
// a fresh process, turn and turn about. The best round counts.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

const model = "HuggingFaceTB/SmolLM2-135M-Instruct"

var (
	//go:embed ours.cell
	cell []byte
	//go:embed peer.py
	peerScript string

	rounds = flag.Int("rounds", 3, "how often each side is measured")
	tokens = flag.Int("tokens", 64, "how many tokens each measurement generates")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	folder, err := os.MkdirTemp("", "decode")
	if err == nil {
		err = compare(folder)
		os.RemoveAll(folder)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A result is what a side prints, as JSON. The time is for all the tokens.
type result struct {
	Nanoseconds float64 `json:"avg_ns"`
	// Peak is the memory that loading gained, as a multiple of the weights'.
	Peak float64
}

func compare(folder string) error {
	cellFile, f16, q8 := filepath.Join(folder, "ours.cell"), filepath.Join(folder, "f16.gguf"), filepath.Join(folder, "q8.gguf")
	if err := os.WriteFile(cellFile, cell, 0o600); err != nil {
		return err
	}
	if err := writeGGUF(f16, "hf://"+model); err != nil {
		return err
	}
	if output, err := exec.Command("llama-quantize", f16, q8, "Q8_0").CombinedOutput(); err != nil {
		return fmt.Errorf("llama-quantize: %w\n%s", err, output)
	}
	count, threads := strconv.Itoa(*tokens), strconv.Itoa(runtime.GOMAXPROCS(0))
	llama := func(file string) []string {
		return []string{"llama-bench", "-m", file, "-p", "0", "-n", count, "-t", threads, "-r", "1", "-o", "jsonl"}
	}
	fmt.Printf("%-9s %9s  %-18s %9s %6s %7s %s\n", "weights", "ms/token", "beside", "ms/token", "ratio", "target", "loading's peak")
	for _, row := range []struct {
		dtype, peer string
		command     []string
		target      float64
	}{
		{"float32", "transformers", []string{"python3", "-c", peerScript, model, count, threads}, 0.6},
		{"bfloat16", "llama.cpp F16", llama(f16), 1.25},
		{"int8", "llama.cpp Q8_0", llama(q8), 1.25},
	} {
		ours, theirs := result{Nanoseconds: math.Inf(1)}, result{Nanoseconds: math.Inf(1)}
		for range *rounds {
			if err := ours.improve("gonabla", "run", cellFile, model, count, row.dtype); err != nil {
				return err
			}
			if err := theirs.improve(row.command...); err != nil {
				return err
			}
		}
		each := float64(*tokens) * 1e6
		fmt.Printf("%-9s %9.2f  %-18s %9.2f %6.2f %7.2f %.2f\n", row.dtype, ours.Nanoseconds/each, row.peer, theirs.Nanoseconds/each,
			ours.Nanoseconds/theirs.Nanoseconds, row.target, ours.Peak)
	}
	return nil
}

// improve runs a command, and keeps its result if that is quicker.
func (best *result) improve(command ...string) error {
	run := exec.Command(command[0], command[1:]...)
	run.Stderr = os.Stderr
	output, err := run.Output()
	var r result
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	if r.Nanoseconds < best.Nanoseconds {
		*best = r
	}
	return nil
}
