package dlpack

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var forms = map[string]struct {
	export   func(*tensor.Tensor) (unsafe.Pointer, error)
	imported func(unsafe.Pointer) (*tensor.Tensor, error)
}{"versioned": {Export, Import}, "legacy": {ExportLegacy, ImportLegacy}}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	managed, _ := Export(tensor.Arange(3)) // a pointer to hand to another library
	fmt.Println(Import(managed))
	// Output: [0 1 2] <nil>
}

func TestRoundTrip(t *testing.T) {
	for name, form := range forms {
		for dtype := tensor.Bool; dtype < tensor.String; dtype++ {
			x := tensor.Arange(6).Reshape(2, 3).As(dtype)
			for _, want := range []*tensor.Tensor{x, x.T(), x.At(1), x.At(1, 1), x.Slice(0, 0, 0), tensor.Variable(x)} {
				got := must(form.imported(must(form.export(want))))
				if got.DType() != dtype || !got.Shape().Equal(want.Shape()) || got.String() != want.String() {
					t.Errorf("%s: got %v, want %v", name, got, want)
				}
			}
		}
		for _, err := range []error{second(form.export(tensor.Of("a"))), second(form.export(nil)), second(form.imported(nil))} {
			if status.CodeOf(err) != status.InvalidArgument {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func second[V any](_ V, err error) error { return err }

func TestImportChecksTheStruct(t *testing.T) {
	layout := func(shape, strides []int64) func(*versionedTensor) {
		return func(m *versionedTensor) {
			m.tensor.rank, m.tensor.shape, m.tensor.strides = int32(len(shape)), &shape[0], unsafe.SliceData(strides)
		}
	}
	type s = []int64
	for _, c := range []struct {
		change func(*versionedTensor)
		want   string
	}{
		{layout(s{4, 3, 2}, s{6, 2, 1}), ""},
		{layout(s{4, 3, 2}, nil), ""},
		{layout(s{1}, s{0}), ""},
		{layout(s{4, 1, 2}, s{2, 0, 1}), ""},
		{layout(s{4, 0, 2}, s{0, 0, 1}), ""},
		{layout(s{2, 3}, s{1, 2}), "not compact"},
		{layout(s{-1}, nil), "negative length"},
		{layout(s{1 << 40, 1 << 40}, nil), "too many elements"},
		{func(m *versionedTensor) { m.major = 2 }, "version is 2"},
		{func(m *versionedTensor) { m.tensor.byteOffset = 4 }, "byte offset is 4"},
		{func(m *versionedTensor) { m.tensor.device.kind = 2 }, "type 2"},
		{func(m *versionedTensor) { m.tensor.dtype.lanes = 4 }, "4 lanes"},
		{func(m *versionedTensor) { m.tensor.rank = -1 }, "-1 axes"},
		{func(m *versionedTensor) { m.tensor.rank = 1 }, "shape is nil"},
		{func(m *versionedTensor) { m.tensor.data = nil }, "is nil"},
		{func(m *versionedTensor) { m.tensor.data = unsafe.Add(m.tensor.data, 1) }, "multiple of 4"},
	} {
		deleted := make(chan bool, 2)
		m := &versionedTensor{
			major: 1, deleter: purego.NewCallback(func(uintptr) uintptr { deleted <- true; return 0 }),
			tensor: dlTensor{data: unsafe.Pointer(new([24]float32)), device: dlDevice{kind: deviceCPU}, dtype: dataTypeOf(tensor.Float32)},
		}
		c.change(m)
		_, err := Import(unsafe.Pointer(m))
		if c.want == "" && err == nil {
			continue
		}
		if c.want == "" || status.CodeOf(err) != status.InvalidArgument || !strings.Contains(err.Error(), c.want) || len(deleted) != 1 {
			t.Errorf("got %v and %d calls of the deleter, want %q", err, len(deleted), c.want)
		}
	}
}
