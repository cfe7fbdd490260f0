package wire

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// An Operand is a view of a numbered buffer. The client's buffers have even
// numbers, a script's slots have odd ones, and 0 stands for the literal in the view.
type Operand struct {
	ID uint64
	backend.View
}

// Slot returns the number of a script's slot i. Its arguments come first.
func Slot(i int) uint64 { return uint64(2*i + 1) }

// Operand appends a view of a buffer.
func (w *Writer) Operand(id uint64, v *backend.View) {
	w.Uint(id, uint64(v.DType))
	if id == 0 {
		w.Uint(v.Buffer.(*backend.Literal)[:]...)
	}
	w.Ints(v.Shape)
	w.Ints(v.Strides)
	w.Int(v.Offset)
}

// Operand takes a view, whose layout is yet to be checked.
func (r *Reader) Operand() (o Operand) {
	o.ID, o.DType = r.Uint(), r.DType()
	if o.ID == 0 {
		o.Buffer = &backend.Literal{r.Uint(), r.Uint()}
	}
	o.Shape, o.Strides, o.Offset = r.Ints(), r.Ints(), r.Int()
	return o
}

// Operands takes a list of views, and appends it to another.
func (r *Reader) Operands(to []Operand) []Operand {
	for range r.Count(MaxList) {
		to = append(to, r.Operand())
	}
	return to
}

// DType takes a valid dtype.
func (r *Reader) DType() backend.DType {
	dtype := r.Uint()
	Require(dtype >= uint64(backend.Bool) && dtype <= uint64(backend.String), "there is no such dtype")
	return backend.DType(dtype)
}

// The types of attributes.
const (
	boolAttr = iota
	intAttr
	floatAttr
	stringAttr
	intsAttr
	floatsAttr
	dtypeAttr
	programAttr
)

// Op appends an op, as a string of bytes by which the reader can know it again.
// Op.MarshalBinary would cost more than all the rest of a remote call.
func (w *Writer) Op(op backend.Op) {
	start := len(*w)
	w.op(op)
	var length [binary.MaxVarintLen64]byte
	*w = slices.Insert(*w, start, length[:binary.PutUvarint(length[:], uint64(len(*w)-start))]...)
}

func (w *Writer) op(op backend.Op) {
	def := op.Def()
	w.Text(def.Name)
	w.Uint(uint64(len(def.Attrs)))
	for _, attr := range def.Attrs {
		w.attr(op.Attr(attr.Name))
	}
}

func (w *Writer) attr(value any) {
	switch value := value.(type) {
	case bool:
		w.Uint(boolAttr)
		w.Bool(value)
	case int:
		w.Uint(intAttr)
		w.Int(value)
	case float64:
		w.Uint(floatAttr)
		w.Float(value)
	case string:
		w.Uint(stringAttr)
		w.Text(value)
	case []int:
		w.Uint(intsAttr)
		w.Ints(value)
	case []float64:
		w.Uint(floatsAttr, uint64(len(value)))
		for _, x := range value {
			w.Float(x)
		}
	case backend.DType:
		w.Uint(dtypeAttr, uint64(value))
	case backend.Program:
		w.Uint(programAttr)
		w.Int(value.Inputs)
		w.Uint(uint64(len(value.Steps)))
		for _, step := range value.Steps {
			w.Text(step.Op)
			w.Uint(uint64(step.DType))
			w.Ints(step.Args)
			w.Float(step.Value)
		}
	}
}

// DecodeOp returns the op in a string of bytes, or an error if the op table has no such op.
func DecodeOp(r Reader) (op backend.Op, err error) {
	defer status.Catch(&err)
	return backend.NewOp(r.Text(), list(&r, r.attr)...), nil
}

func (r *Reader) attr() any {
	switch kind := r.Uint(); kind {
	case boolAttr:
		return r.Bool()
	case intAttr:
		return r.Int()
	case floatAttr:
		return r.Float()
	case stringAttr:
		return r.Text()
	case intsAttr:
		return r.Ints()
	case floatsAttr:
		return list(r, r.Float)
	case dtypeAttr:
		return r.DType()
	default:
		Require(kind == programAttr, "an attribute is of no known type")
	}
	return backend.Program{Inputs: r.Int(), Steps: list(r, func() backend.Step {
		return backend.Step{Op: r.Text(), DType: r.DType(), Args: r.Ints(), Value: r.Float()}
	})}
}

// A Fault is an asynchronous error on a worker. It poisons the failed op's outputs, and keeps its ID as it
// spreads to the tensors that are computed from them, on any device.
type Fault struct {
	ID  uint64
	Err status.Error
}

// Fault appends a fault, or nil.
func (w *Writer) Fault(f *Fault) {
	if w.Bool(f != nil); f != nil {
		const longest = 4 << 10 // a message may quote what the client sent
		w.Uint(f.ID, uint64(f.Err.Code))
		w.Text(f.Err.Op[:min(len(f.Err.Op), longest)])
		w.Text(f.Err.Message[:min(len(f.Err.Message), longest)])
	}
}

// Fault takes a fault, or nil.
func (r *Reader) Fault() *Fault {
	if !r.Bool() {
		return nil
	}
	return &Fault{r.Uint(), status.Error{Code: status.Code(r.Uint()), Op: r.Text(), Message: r.Text()}}
}

// A Key is the rendezvous key that matches a Receive with its Send.
type Key struct {
	// Incarnation is the sending worker's, and Queue names the sending device's queue there.
	Incarnation, Queue uint64
	Sender, Receiver   string
	// Tensor counts the queue's sends, so each call of a function, and each turn of a loop, has its own.
	Tensor uint64
}

// Key appends a key.
func (w *Writer) Key(k Key) {
	w.Uint(k.Incarnation, k.Queue)
	w.Text(k.Sender)
	w.Text(k.Receiver)
	w.Uint(k.Tensor)
}

// Key takes a key.
func (r *Reader) Key() Key { return Key{r.Uint(), r.Uint(), r.Text(), r.Text(), r.Uint()} }

var elementTypes = sync.OnceValue(func() (types [backend.String + 1]reflect.Type) {
	for dtype := backend.Bool; dtype <= backend.String; dtype++ {
		types[dtype] = reflect.TypeOf(dtype.MakeSlice(0)).Elem()
	}
	return types
})

// Holds reports whether data is host data for exactly a spec's elements.
func Holds(data any, spec backend.Spec) bool {
	v := reflect.ValueOf(data)
	return v.Kind() == reflect.Slice && v.Type().Elem() == elementTypes()[spec.DType] && v.Len() == spec.Shape.Size()
}

// Elements appends about a chunk of host data, from an index on, and returns the index after.
// Numbers go as they lie in memory, which is little-endian on every supported machine.
func (w *Writer) Elements(data any, from int) (to int) {
	if texts, ok := data.([]string); ok {
		size := 0
		for to = from; to < len(texts); to++ {
			if size += len(texts[to]) + backend.String.Size(); size > Chunk && to > from {
				break
			}
		}
		w.Uint(uint64(to - from))
		for _, text := range texts[from:to] {
			w.Text(text)
		}
		return to
	}
	v := reflect.ValueOf(data)
	size := int(v.Type().Elem().Size())
	to = min(v.Len(), from+Chunk/size)
	w.Bytes(lists.Bytes(data)[from*size : to*size])
	return to
}

// Room appends n numbers as Elements would, and returns them as host data for the caller to fill.
func (w *Writer) Room(dtype backend.DType, n int) any {
	size := n * dtype.Size()
	w.Uint(uint64(size))
	*w = slices.Grow(*w, size)[:len(*w)+size]
	return numbers(dtype, (*w)[len(*w)-size:])
}

// Elements takes host data and its length. Numbers still lie in the frame.
func (r *Reader) Elements(dtype backend.DType) (data any, n int) {
	if dtype == backend.String {
		texts := list(r, r.Text)
		return texts, len(texts)
	}
	bytes := r.Bytes()
	Require(len(bytes)%dtype.Size() == 0, "it holds part of an element")
	if dtype == backend.Bool { // Go's bools are 0 or 1, and kernels count on it
		for i, b := range bytes {
			bytes[i] = min(b, 1)
		}
	}
	return numbers(dtype, bytes), len(bytes) / dtype.Size()
}

func numbers(dtype backend.DType, bytes []byte) any {
	if len(bytes) == 0 {
		return dtype.MakeSlice(0)
	}
	return reflect.SliceAt(elementTypes()[dtype], unsafe.Pointer(&bytes[0]), len(bytes)/dtype.Size()).Interface()
}
