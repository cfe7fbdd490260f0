package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	for _, file := range files {
		switch number := numberOf(file.Name); {
		case file.IsDir:
		case number > 0:
			found.checkpoints, found.lastNumber = append(found.checkpoints, vfs.Join(folder, file.Name)), number
		case strings.HasPrefix(file.Name, unfinishedPrefix) && !file.ModTime.IsZero() && time.Since(file.ModTime) > abandonedAfter:
			found.abandoned = append(found.abandoned, vfs.Join(folder, file.Name))
		}
	}
	return found, err
}

// numbering keeps two goroutines from taking the same number.
var numbering sync.Mutex

// addToFolder has write make the next checkpoint, and then removes the old ones.
// Numbers count saves and not steps, so the newest is last even after a return to an earlier step.
func addToFolder(folder string, keep int, write func(uri string) error) error {
	numbering.Lock()
	defer numbering.Unlock()
	found, err := scan(folder)
	if err != nil {
		return err
	}
	for _, uri := range found.abandoned {
		_ = vfs.Remove(uri) // it only takes room, which is no reason not to save
	}
	if err := write(vfs.Join(folder, nameOf(found.lastNumber+1))); err != nil {
		return err
	}
	for _, uri := range found.checkpoints[:max(len(found.checkpoints)+1-keep, 0)] {
		if err := vfs.Remove(uri); err != nil && status.CodeOf(err) != status.NotFound {
			return fmt.Errorf("the checkpoint is saved, but an old one stays: %w", err)
		}
	}
	return nil
}
