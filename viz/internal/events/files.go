package events

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gonabla/gonabla/runtime/vfs"
)

// A file's name is filePrefix, ten digits of seconds, writerMark and the writer's random ID.
const (
	filePrefix = "events.out.tfevents."
	writerMark = ".gonabla."
)

// An object store cannot append: each write sends the whole object, and the version
// that it replaces may be billed for days. So a file there is left for a new one after
// mostRewrites or at fullSegment, which keeps the traffic in proportion to the run.
// A file for each write would make a long run slow to open.
const (
	mostRewrites = 16
	fullSegment  = 1 << 20
)

// files are the event files that one writer makes in a folder.
type files struct {
	folder, id string
	preamble   []byte
	// appends is set where appending costs only the new bytes.
	appends bool

	// uri is the present file, or "" if the next write must start one.
	uri string
	// seconds is the stamp of the folder's latest file, or 0 if the folder is to be listed.
	seconds int64
	// Without appends, content is what the present file holds, and writes counts its versions.
	content []byte
	writes  int
}

// write adds records.
func (f *files) write(data []byte) (err error) {
	if f.seconds == 0 {
		err = f.findLatest()
	}
	if err == nil && f.appends {
		err = f.append(data)
	} else if err == nil {
		err = f.rewrite(data)
	}
	if err != nil {
		if f.seconds = 0; f.appends {
			f.uri = "" // it may end in half a record
		}
	}
	return err
}

func (f *files) findLatest() error {
	if err := vfs.MkdirAll(f.folder); err != nil {
		return err
	}
	present, err := vfs.List(f.folder)
	if err != nil {
		return err
	}
	f.seconds = 1
	for _, file := range present {
		stamp, _, _ := strings.Cut(strings.TrimPrefix(file.Name, filePrefix), ".")
		if other, err := strconv.ParseInt(stamp, 10, 64); err == nil && len(stamp) == 10 {
			f.seconds = max(f.seconds, other)
		}
	}
	return nil
}

// nameNext names a file so that it sorts after the folder's others, as readers need.
func (f *files) nameNext() {
	f.seconds = max(time.Now().Unix(), f.seconds+1)
	f.uri = vfs.Join(f.folder, fmt.Sprintf("%s%010d%s%s", filePrefix, f.seconds, writerMark, f.id))
}

func (f *files) append(data []byte) error {
	if f.uri == "" {
		f.nameNext()
	}
	file, err := vfs.Append(f.uri)
	if err != nil {
		return err
	}
	if file.Size() == 0 { // it is new, or someone has removed it
		data = slices.Concat(f.preamble, data)
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

func (f *files) rewrite(data []byte) error {
	if f.uri == "" || f.writes >= mostRewrites || len(f.content) >= fullSegment {
		f.nameNext()
		f.content, f.writes = f.preamble, 0
	}
	content := slices.Concat(f.content, data)
	if err := vfs.WriteFile(f.uri, content); err != nil {
		return err
	}
	f.content, f.writes = content, f.writes+1
	return nil
}
