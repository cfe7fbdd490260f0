package eager

import "sync/atomic"

// SeedChosen is set once the program has called tensor.Seed. The seed that the ranks of a job share does not count.
var SeedChosen atomic.Bool
