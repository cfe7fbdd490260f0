package fnfile

import "encoding/json"

// A header describes a saved function. Everything in it refers to earlier things by
// their index, so no file holds a cycle.
//
// The format grows by new ops, attributes and fields, which are written only where they are
// needed. A reader refuses any that it does not know, so it never runs a function wrongly.
type header struct {
	// Tensors have their elements in the file's data, in this order.
	Tensors []savedTensor `json:"tensors"`
	// Functions ends with the one that was saved.
	Functions []savedFunction `json:"functions"`
	// Notes is for what a reader may ignore.
	Notes json.RawMessage `json:"notes,omitempty"`
}

type savedSpec struct {
	DType   string        `json:"dtype"`
	Shape   []savedLength `json:"shape,omitempty"`
	AnyRank bool          `json:"anyRank,omitempty"`
}

type savedTensor struct {
	savedSpec
	Variable bool   `json:"variable,omitempty"`
	Frozen   bool   `json:"frozen,omitempty"`
	Name     string `json:"name,omitempty"`
}

type savedFunction struct {
	Name    string        `json:"name"`
	Nodes   []savedNode   `json:"nodes"` // the inputs first
	Outputs []savedOutput `json:"outputs"`
}

type savedNode struct {
	Name   string        `json:"name"`
	Op     string        `json:"op"`
	Inputs []savedOutput `json:"inputs,omitempty"`
	// Attrs has a dtype as its name, and a tensor or a function as its index.
	Attrs    map[string]json.RawMessage `json:"attrs,omitempty"`
	After    []int                      `json:"after,omitempty"`
	Colocate *int                       `json:"colocate,omitempty"`
	// CustomGradient marks the IdentityN of a gradients.Custom. Its rule is Go code, which no file holds.
	CustomGradient bool `json:"customGradient,omitempty"`
}

type savedOutput [2]int // the node, and which of its outputs
