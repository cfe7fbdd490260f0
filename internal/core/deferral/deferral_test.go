package deferral_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/deferral"
)

type call struct{ settled int }

func (c *call) Settle() { c.settled++ }

func TestAUseSettlesTheCallsThatItConflictsWith(t *testing.T) {
	var list deferral.List
	reader, writer := new(call), new(call)
	list.Add(reader, false)
	list.Add(writer, true)
	list.Await(nil, false)   // the writer
	list.Await(writer, true) // the reader
	list.Remove(reader)
	list.Await(nil, true) // the writer
	if reader.settled != 1 || writer.settled != 2 {
		t.Error("they were settled", reader.settled, "and", writer.settled, "times")
	}
}
