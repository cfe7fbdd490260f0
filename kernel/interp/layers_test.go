package interp

import "testing"

func TestCaptureSeesTheLayersOfCells(t *testing.T) {
	n := newNotebook(t)
	n.run(`type T = *tensor.Tensor
type Block struct{ factor float64 }
func (b *Block) Forward(x T) T { x = x.Mul(b.factor); return x.Add(1) }
type Scale struct{ by T }
func (s Scale) Forward(n int, x, shift T) (int, T) { return n, x.Mul(s.by).Add(shift) }
type Net struct {
	First  Block
	Blocks []*Block
	Scales []Scale
}
func (net *Net) Forward(x T) T {
	x = net.First.Forward(x.Add(0))
	for _, b := range net.Blocks {
		x = b.Forward(x)
	}
	for _, s := range net.Scales {
		_, x = s.Forward(1, x, tensor.Zeros())
	}
	return x
}
net := &Net{Block{1}, []*Block{{2}, {3}}, []Scale{{tensor.Full(5.0)}, {tensor.Full(7.0)}}}
func show(paths ...string) {
	for _, a := range nn.Capture(net, func() T { return net.Forward(tensor.Ones()) }, paths...).Activations {
		fmt.Print(a.Path, " ", a.Input.Item(), a.Output.Item(), a.Gradient.Item(), ";")
	}
}`)
	const all = `First 1 2 210;Blocks.0 2 5 105;Blocks.1 5 16 35;Scales.0 16 80 7;Scales.1 80 560 1; 1 560 1;`
	n.prints(`show("**")`, all)
	n.prints(`for range 9 { net.Forward(tensor.Ones()) }; show("**")`, all) // in the fast tier
	n.prints(`show("Blocks.1", "Scales.0")`, `Blocks.1 5 16 35;Scales.0 16 80 7;`)
	n.run(`func (b *Block) Forward(x T) T { return x }`)
	n.prints(`show("Blocks.0")`, `Blocks.0 1 1 35;`)
}
