package graph

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"reflect"

	"github.com/gonabla/gonabla/internal/atomicfile"
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A saved function is a preamble, a header in JSON, and then the elements of its
// constants and variables in the order of their nodes. Numbers are little-endian.
type preamble struct {
	Magic   [8]byte
	Version uint32
	// Checksum is the CRC-32 of all that follows the preamble.
	Checksum               uint32
	HeaderBytes, DataBytes uint64
}

const (
	magic         = "GONABLAF"
	formatVersion = 1
	mostHeader    = 64 << 20
)

type header struct {
	Name    string        `json:"name"`
	Nodes   []savedNode   `json:"nodes"`
	Outputs []savedOutput `json:"outputs"`
}

// A savedNode refers to earlier nodes by their index, so no file holds a cycle.
type savedNode struct {
	Name     string                     `json:"name"`
	Op       string                     `json:"op"`
	Inputs   []savedOutput              `json:"inputs,omitempty"`
	Attrs    map[string]json.RawMessage `json:"attrs,omitempty"`
	After    []int                      `json:"after,omitempty"`
	Colocate *int                       `json:"colocate,omitempty"`
	// The rest describes an Input or a Constant.
	DType    string `json:"dtype,omitempty"`
	Shape    []int  `json:"shape,omitempty"`
	AnyRank  bool   `json:"anyRank,omitempty"`
	Variable bool   `json:"variable,omitempty"`
	Frozen   bool   `json:"frozen,omitempty"`
	Label    string `json:"label,omitempty"`
}

type savedOutput [2]int // the node, and which of its outputs

// Save writes the function to a file, with the present values of its variables but without devices.
// It must hold only primitives, so no Cond, While, optimiser or call of another function.
func (f *Function) Save(path string) (err error) {
	defer status.Catch(&err)
	h, data := header{Name: f.name, Outputs: savedOutputs(f.outputs)}, []byte(nil)
	variables := map[*tensor.Tensor]bool{}
	for _, n := range f.body.nodes {
		h.Nodes = append(h.Nodes, n.saved())
		if n.def.Op != constantOp {
			continue
		}
		value := n.def.Attrs["value"].(*tensor.Tensor)
		if variables[value] || value.DType() == tensor.String {
			panic(status.Errorf(status.Unimplemented, "Save", "node %q holds strings, or a variable that another node holds too", n.Name()))
		}
		variables[value] = value.IsVariable()
		if data, err = binary.Append(data, binary.LittleEndian, raw.Inner(value).Read("Save", nil)); err != nil {
			return err
		}
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if len(text) > mostHeader {
		failf("Save", "the graph's description takes more than %d bytes", mostHeader)
	}
	checksum := crc32.Update(crc32.ChecksumIEEE(text), crc32.IEEETable, data)
	file, err := binary.Append(nil, binary.LittleEndian, preamble{[8]byte([]byte(magic)), formatVersion, checksum, uint64(len(text)), uint64(len(data))})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(append(file, text...), data...), 0o666)
}

func savedOutputs(outputs []Output) (saved []savedOutput) {
	for _, o := range outputs {
		saved = append(saved, savedOutput{o.Node.id, o.Index})
	}
	return saved
}

func (n *Node) saved() savedNode {
	s := savedNode{Name: n.Name(), Op: n.def.Op, Inputs: savedOutputs(n.def.Inputs), Attrs: map[string]json.RawMessage{}}
	for _, other := range n.def.After {
		s.After = append(s.After, other.id)
	}
	if other := n.def.ColocateWith; other != nil {
		s.Colocate = &other.id
	}
	if n.traced != nil || n.function != nil || n.def.Op == "Fused" {
		panic(status.Errorf(status.Unimplemented, "Save", "node %q, a %s, cannot be saved", n.Name(), n.def.Op))
	}
	if n.primitive.Def() == nil {
		s.DType, s.Shape, s.AnyRank = n.outputs[0].DType.String(), n.outputs[0].Shape, n.outputs[0].AnyRank
		if value, ok := n.def.Attrs["value"].(*tensor.Tensor); ok && value.IsVariable() {
			s.Variable, s.Frozen, s.Label = true, !value.Trainable(), value.Name()
		}
		return s
	}
	for _, attr := range n.primitive.Def().Attrs {
		value := n.primitive.Attr(attr.Name)
		if dtype, ok := value.(tensor.DType); ok {
			value = dtype.String()
		}
		text, err := json.Marshal(value)
		if err != nil {
			failf("Save", "attribute %s of node %q: %v", attr.Name, n.Name(), err)
		}
		s.Attrs[attr.Name] = text
	}
	return s
}

// Load reads a function that [Function.Save] wrote. Its variables are new, and on the default device.
func Load(path string) (*Function, error) {
	return loading("Load", path, func() (*Function, error) { return load(path) })
}

// loading calls read, and puts the op and the path on any error that it returns or panics with.
func loading(op, path string, read func() (*Function, error)) (f *Function, err error) {
	func() {
		defer status.Catch(&err)
		f, err = read()
	}()
	if err == nil {
		return f, nil
	}
	code := status.CodeOf(err)
	if errors.Is(err, fs.ErrNotExist) {
		code = status.NotFound
	}
	return nil, status.Errorf(code, op, "%s: %w", path, err)
}

func load(path string) (*Function, error) {
	text, data, err := readParts(path)
	if err != nil {
		return nil, err
	}
	var h header
	if err := json.Unmarshal(text, &h); err != nil {
		failf("", "the header is not valid: %v", err)
	}
	l := loader{&Function{name: h.Name, body: new(Graph)}, data}
	for _, s := range h.Nodes {
		l.add(s)
	}
	if l.outputs = l.resolve(h.Outputs); len(l.data) > 0 {
		failf("", "%d bytes of data belong to no node", len(l.data))
	}
	l.body.needOutputs("", l.outputs)
	return l.Function, nil
}

// readParts checks a file's preamble against its size before it reads any more.
func readParts(path string) (text, data []byte, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		failf("", "this is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	var p preamble
	if binary.Read(file, binary.LittleEndian, &p) != nil || string(p.Magic[:]) != magic {
		failf("", "this is not a saved function")
	}
	switch rest := uint64(info.Size()) - uint64(binary.Size(p)); {
	case p.Version != formatVersion:
		return nil, nil, status.Errorf(status.Unimplemented, "", "the format's version is %d, and this program reads version %d", p.Version, formatVersion)
	case p.HeaderBytes > mostHeader:
		return nil, nil, status.Errorf(status.ResourceExhausted, "", "the header has %d bytes, and the limit is %d", p.HeaderBytes, mostHeader)
	case p.HeaderBytes > rest || p.DataBytes != rest-p.HeaderBytes:
		return nil, nil, status.Errorf(status.DataLoss, "", "the file is cut short, or too long for what it declares")
	}
	eager.Host.NeedRoom("", backend.Spec{DType: tensor.Uint8, Shape: tensor.Shape{int(info.Size())}})
	contents := make([]byte, p.HeaderBytes+p.DataBytes)
	if _, err := io.ReadFull(file, contents); err != nil {
		return nil, nil, err
	}
	if crc32.ChecksumIEEE(contents) != p.Checksum {
		return nil, nil, status.Errorf(status.DataLoss, "", "the file is damaged: its checksum is wrong")
	}
	return contents[:p.HeaderBytes], contents[p.HeaderBytes:], nil
}

// A loader builds a function, and holds the data that no node has taken yet.
type loader struct {
	*Function
	data []byte
}

func (l *loader) node(id int) *Node {
	if id < 0 || id >= len(l.body.nodes) {
		failf("", "node %d is used before it is defined, as in a cycle", id)
	}
	return l.body.nodes[id]
}

func (l *loader) resolve(saved []savedOutput) (outputs []Output) {
	for _, s := range saved {
		outputs = append(outputs, l.node(s[0]).Output(s[1]))
	}
	return outputs
}

func (l *loader) add(s savedNode) {
	def := NodeDef{Name: s.Name, Op: s.Op, Inputs: l.resolve(s.Inputs), Attrs: map[string]any{}}
	for _, id := range s.After {
		def.After = append(def.After, l.node(id))
	}
	if s.Colocate != nil {
		def.ColocateWith = l.node(*s.Colocate)
	}
	switch s.Op {
	case inputOp:
		if len(l.inputs) < len(l.body.nodes) {
			failf("", "input %q comes after other nodes", s.Name)
		}
		def.Attrs["spec"] = Spec{dtypeNamed(s.DType), s.Shape, s.AnyRank}
		l.inputs = append(l.inputs, l.body.add(def).Output(0))
		return
	case constantOp:
		def.Attrs["value"] = l.takeTensor(s)
	default:
		defaults := backend.NewOp(s.Op)
		for name, text := range s.Attrs {
			def.Attrs[name] = attrFrom(s.Op, name, defaults.Attr(name), text)
		}
	}
	l.body.add(def)
}

func attrFrom(op, name string, model any, text []byte) any {
	_, isDType := model.(tensor.DType)
	if isDType {
		model = ""
	}
	if model == nil {
		failf(op, "has no attribute %q", name)
	}
	value := reflect.New(reflect.TypeOf(model))
	if err := json.Unmarshal(text, value.Interface()); err != nil {
		failf(op, "attribute %s: %v", name, err)
	}
	if isDType {
		return dtypeNamed(value.Elem().String())
	}
	return value.Elem().Interface()
}

func dtypeNamed(name string) tensor.DType {
	dtype := tensor.Bool
	for ; dtype.String() != name; dtype++ {
		if dtype == tensor.String {
			failf("", "there is no dtype %q", name)
		}
	}
	return dtype
}

func (l *loader) takeTensor(s savedNode) *tensor.Tensor {
	spec := backend.Spec{DType: dtypeNamed(s.DType), Shape: s.Shape}
	eager.CheckSpec(constantOp, spec)
	if spec.DType == tensor.String || spec.Shape.Size()*spec.DType.Size() > len(l.data) {
		failf("", "the file lacks the data of node %q, a %v", s.Name, spec)
	}
	elements := spec.DType.MakeSlice(spec.Shape.Size())
	n, err := binary.Decode(l.data, binary.LittleEndian, elements)
	if err != nil {
		failf("", "node %q: %v", s.Name, err)
	}
	l.data = l.data[n:]
	value := raw.Public(eager.FromHost("", eager.DefaultDevice(), spec, elements))
	if s.Variable {
		value = tensor.Variable(value)
		value.SetName(s.Label)
		value.SetTrainable(!s.Frozen)
	}
	return value
}
