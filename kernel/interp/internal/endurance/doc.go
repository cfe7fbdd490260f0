// Package endurance has only a test, which sends valid, mangled and hostile cells
// to one kernel process and demands that it lives, keeps a model, and does not grow.
//
//	go test ./kernel/interp/internal/endurance -v -cells 20000 -seed 1 -timeout 1h
package endurance
