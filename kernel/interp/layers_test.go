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

func TestCaptureTellsEqualLayersApartOrRefuses(t *testing.T) {
	n := newNotebook(t)
	n.run(`type T = *tensor.Tensor
type Square struct{}
func (*Square) Forward(x T) T { return x.Square() }
type Scale struct{ K float64 }
func (s Scale) Forward(x T) T { return x.Mul(s.K) }
type Gain struct{ W T }
func (g *Gain) Forward(x T) T { return x.Mul(g.W) }
x := tensor.Full(2.0)
func show(model any, f func() T, paths ...string) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Print(regexp.MustCompile("cannot be told from|calls a copy of").FindString(fmt.Sprint(cause)), "!")
		}
	}()
	for _, a := range nn.Capture(model, f, paths...).Activations {
		fmt.Print(a.Path, " ", a.Output.Item(), ";")
	}
}
chain := nn.Sequential(&Square{}, &Square{}, Scale{2}, Scale{2})
two := &struct{ A, B, C Scale; D, E Square }{A: Scale{2}, B: Scale{2}, C: Scale{3}}
list := &struct{ L []Gain }{[]Gain{{tensor.Variable(x)}, {tensor.Variable(x)}, {x}}}
func loop() T {
	y := x
	for _, l := range list.L {
		y = l.Forward(y)
	}
	return y
}`)
	n.prints(`show(chain, func() T { return chain.Forward(x) }, "1", "3")`, `1 16;3 64;`)
	n.prints(`show(chain, func() T { return chain.Forward(x) }, "*")`, `0 4;1 16;2 32;3 64;`)
	n.prints(`show(chain, func() T { return chain.Layers[1].Forward(x) }, "*")`, `cannot be told from!`)
	n.prints(`show(two, func() T { return two.A.Forward(x) }, "B")`, `cannot be told from!`)
	n.prints(`show(two, func() T { return two.D.Forward(x) }, "E")`, `cannot be told from!`)
	n.prints(`show(two, func() T { return two.C.Forward(two.A.Forward(x)) }, "C")`, `cannot be told from!`)
	n.run(`type Block struct { W T; Act nn.Layer; Out Scale }
func (b *Block) Forward(x T) T { return b.Out.Forward(b.Act.Forward(x.Mul(b.W))) }
func block(w float64) *Block { return &Block{tensor.Variable(tensor.Full(w)), &Square{}, Scale{2}} }
shared := block(1)
inside, outside := nn.Sequential(shared, block(0.5), shared), block(3)
both := func() T { return inside.Forward(x).Add(outside.Forward(x)) }`)
	n.prints(`show(inside, both, "1.Act", "1.Out")`, `1.Act 16;1.Out 32;`)
	n.prints(`show(inside, both, "2.Act")`, `2.Act 4;2.Act 1024;`)
	n.run(`mixed := &Block{x, nn.Sequential(Scale{2}), Scale{2}}`)
	n.prints(`show(mixed, func() T { return mixed.Forward(x) }, "Act.0", "Out")`, `Act.0 8;Out 16;`)
	n.prints(`show(outside, both, "Act", "Out")`, `Act 36;Out 72;`)
	n.prints(`show(outside, func() T { return Scale{2}.Forward(x) }, "Out")`, `cannot be told from!`)
	n.prints(`show(list, loop, "L.0", "L.1")`, `L.0 4;L.1 8;`)
	n.prints(`show(list, loop, "L.*")`, `calls a copy of!`)
}
