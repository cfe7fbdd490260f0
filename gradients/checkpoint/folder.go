package checkpoint

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

const (
	filePrefix = "checkpoint-"
	extension  = ".safetensors"
	// A file with unfinishedPrefix is being written by vfs.Replace, or was when its
	// process died. That is assumed once it has not changed for abandonedAfter.
	unfinishedPrefix = ".gonabla-"
	abandonedAfter   = 10 * time.Minute
	// An empty file with claimPrefix and a number says that a save is writing that checkpoint.
	claimPrefix = unfinishedPrefix + "claim-"
)

func isFile(uri string) bool { return strings.HasSuffix(strings.ToLower(uri), extension) }

// inFile puts a URI before an error that does not name it yet.
func inFile(uri string, err error) error {
	if strings.Contains(err.Error(), vfs.Join(uri)) && strings.Contains(err.Error(), extension) {
		return err
	}
	return fmt.Errorf("%s: %w", uri, err)
}

// numberOf returns the number in a checkpoint's name, or 0 for any other name.
func numberOf(name string) int {
	number, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, filePrefix), extension))
	if number < 0 || name != nameOf(number) {
		return 0
	}
	return number
}

func nameOf(number int) string { return fmt.Sprintf("%s%06d%s", filePrefix, number, extension) }

// A listing has the URIs of a folder's checkpoints, the newest last, and of what killed saves left.
type listing struct {
	checkpoints, abandoned []string
	lastNumber             int
	// claims counts the claims on each number.
	claims map[int]int
}

func scan(folder string) (found listing, err error) {
	files, err := vfs.List(folder)
	switch status.CodeOf(err) {
	case status.NotFound:
		return found, nil
	case status.FailedPrecondition:
		return found, fmt.Errorf("%w (the name of a single checkpoint ends in %s)", err, extension)
	}
	slices.SortFunc(files, func(a, b vfs.Info) int { return cmp.Compare(numberOf(a.Name), numberOf(b.Name)) })
	found.claims = map[int]int{}
	for _, file := range files {
		switch number := numberOf(file.Name); {
		case file.IsDir:
		case number > 0:
			found.checkpoints, found.lastNumber = append(found.checkpoints, vfs.Join(folder, file.Name)), number
		case strings.HasPrefix(file.Name, unfinishedPrefix) && !file.ModTime.IsZero() && time.Since(file.ModTime) > abandonedAfter:
			found.abandoned = append(found.abandoned, vfs.Join(folder, file.Name))
		case strings.HasPrefix(file.Name, claimPrefix):
			digits, _, _ := strings.Cut(strings.TrimPrefix(file.Name, claimPrefix), "-")
			claimed, _ := strconv.Atoi(digits)
			found.claims[claimed]++
		}
	}
	return found, err
}

// withNextNumber calls f with the number of a folder's next checkpoint, which no other process
// will take. Filesystems have no common way to create a file only if it is absent, so each
// process writes a claim and then looks for another's. Of two, at least one sees the other.
func withNextNumber(folder string, found listing, f func(number int) error) (err error) {
	if err := vfs.MkdirAll(folder); err != nil {
		return err
	}
	for won := false; !won && err == nil; {
		number := found.lastNumber + 1
		for found.claims[number] > 0 {
			number++
		}
		err = func() (err error) {
			claim := vfs.Join(folder, fmt.Sprintf("%s%d-%s", claimPrefix, number, rand.Text()))
			defer func() { _ = vfs.Remove(claim) }() // one that stays is abandoned in time
			if err := vfs.WriteFile(claim, nil); err != nil {
				return err
			}
			if found, err = scan(folder); err != nil {
				return err
			}
			// A listing is not atomic: it can miss both a checkpoint that has just appeared and its claim, which has just gone.
			if _, err := vfs.Stat(vfs.Join(folder, nameOf(number))); err == nil {
				found.lastNumber = max(found.lastNumber, number)
			}
			if won = found.claims[number] <= 1 && found.lastNumber < number; !won {
				return nil
			}
			return f(number)
		}()
	}
	return err
}
