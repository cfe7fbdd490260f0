package named

// A Holder is a struct in a model, such as a layer or an optimiser.
type Holder struct {
	Path    string
	Pointer any
}

// OfModel returns a model's variables, and its structs in the order of its fields.
// Package nn sets it.
var OfModel func(op string, model any) (Variables, []Holder)

// Traits are what a layer's exported fields do not tell.
type Traits struct {
	// Only a built-in function is known to be either.
	Elementwise, Flattens bool
	// In and Out are a convolution's channels.
	In, Out int
}

// TraitsOf describes an *nn.FuncLayer or an *nn.ConvLayer. Package nn sets it.
var TraitsOf func(layer any) Traits
