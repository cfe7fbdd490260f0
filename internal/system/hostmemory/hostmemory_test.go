package hostmemory

import (
	"go/build"
	"slices"
	"testing"
)

func TestThisSystemSaysWhatItHas(t *testing.T) {
	if s := systemCapacity()(); s.total == unknown || s.available <= 0 || s.available > s.total {
		t.Errorf("got %+v", s)
	}
}

func TestNoSupportedSystemGuessesItsMemory(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		context := build.Default
		context.GOOS = system
		pkg, err := context.ImportDir(".", 0)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Contains(pkg.GoFiles, "system_"+system+".go") || slices.Contains(pkg.GoFiles, "system_other.go") {
			t.Errorf("%s builds %v", system, pkg.GoFiles)
		}
	}
}

func TestTrackedMemoryCounts(t *testing.T) {
	bytes := Total() / 2
	Track(bytes)
	defer Track(-bytes)
	if usage := Measure(); usage.Used < bytes || usage.Free > Total()-bytes {
		t.Errorf("%v, of %d MiB", usage, Total()>>20)
	}
}
