//go:build !linux

package mpi

import "runtime"

func shareOfCores(ranks int) int { return max(runtime.GOMAXPROCS(0)/ranks, 1) }
