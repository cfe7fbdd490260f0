// Package loops has workloads of plain Go, one in each file. The benchmark runs each
// file compiled and as a cell, and loops.py has the same work as it is written in Python.
package loops

import "embed"

// Sources has the files.
//
//go:embed *.go loops.py
var Sources embed.FS

// A Workload is the function Name in the file of that name, in lower case. It returns a
// number that depends on all of its work.
type Workload struct {
	Name string
	Run  func() int
}

// All lists the workloads.
var All = []Workload{
	{"NBody", NBody}, {"Fib", Fib}, {"Sieve", Sieve}, {"Words", Words}, {"Sort", Sort}, {"Tree", Tree},
	{"BPE", BPE}, {"Physics", Physics}, {"EditDistance", EditDistance}, {"Evaluator", Evaluator},
	{"Lines", Lines}, {"Heap", Heap}, {"JSON", JSON}, {"Pool", Pool},
	{"Maze", Maze}, {"Iterators", Iterators}, {"Rows", Rows}, {"Accounts", Accounts},
}
