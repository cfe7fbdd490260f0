package zmtp

import (
	"encoding/binary"
	"fmt"
)

const (
	maxMessageSize = 128 << 20
	maxCommandSize = 64 << 10
	maxFrames      = 4096

	greetingSize = 64
	moreFlag     = 1
	longFlag     = 2
	commandFlag  = 4
)

// limits follows the frames of an incoming stream. zmq4 allocates whatever
// length a header states, and running out of memory cannot be recovered from.
type limits struct {
	skip   uint64 // the bytes before the next header
	header []byte // as much of it as has come
	size   uint64 // of the message so far
	frames int
}

func newLimits() limits { return limits{skip: greetingSize} }

// check takes the next bytes, and fails at the header that goes too far.
func (l *limits) check(data []byte) error {
	for {
		skipped := min(l.skip, uint64(len(data)))
		l.skip -= skipped
		if data = data[skipped:]; len(data) == 0 {
			return nil
		}
		l.header, data = append(l.header, data[0]), data[1:]
		switch flags := l.header[0]; {
		case flags&longFlag == 0 && len(l.header) == 2:
			l.skip = uint64(l.header[1])
		case len(l.header) == 9:
			l.skip = binary.BigEndian.Uint64(l.header[1:])
		default:
			continue
		}
		if err := l.admit(l.header[0], l.skip); err != nil {
			return err
		}
		l.header = l.header[:0]
	}
}

func (l *limits) admit(flags byte, size uint64) error {
	switch {
	case flags&commandFlag != 0 && size > maxCommandSize:
		return fmt.Errorf("a command of %d bytes is over the limit of %d kB", size, maxCommandSize>>10)
	case size > maxMessageSize-l.size:
		return fmt.Errorf("a frame of %d bytes takes its message over the limit of %d MB", size, maxMessageSize>>20)
	case l.frames == maxFrames:
		return fmt.Errorf("a message is over the limit of %d frames", maxFrames)
	}
	l.size += size
	l.frames++
	if flags&moreFlag == 0 {
		l.size, l.frames = 0, 0
	}
	return nil
}
