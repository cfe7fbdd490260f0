package pretrained

import (
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Save writes the model to a folder, which it makes, in the form that [Load] and transformers read.
// LoRA adapters are saved merged into their weights, and Int8 weights as Float32. A tokenizer has a Save of its own.
// A model whose layers have been replaced is an error, since config.json could not describe it; a checkpoint can hold that.
func (m *Model) Save(uri string) error {
	return attempt("Save", uri, func() (err error) {
		o := m.need("")
		variables, _ := named.OfModel("", m)
		o.needUnchanged(variables)
		raw.Scratch(func() *tensor.Tensor {
			tensors, dtype := map[string]*tensor.Tensor{}, tensor.DType(0)
			variables.BetweenSteps(func() {
				for _, s := range o.stored {
					x := s.value()
					if tensors[s.key] = x.As(x.DType()); dtype == 0 {
						dtype = x.DType()
					} else if x.DType().Is(backend.Floats) {
						dtype = backend.Promote(dtype, x.DType())
					}
				}
			})
			err = o.write(uri, tensors, dtype)
			return nil
		})
		return err
	})
}

// needUnchanged panics unless the model's variables are just those of the layers that Load made.
func (o *origin) needUnchanged(variables named.Variables) {
	const cure = "so config.json does not describe the model; for a new head use the option Classifier, or save a checkpoint"
	present, saved := map[*tensor.Tensor]bool{}, map[*tensor.Tensor]bool{}
	for _, v := range variables {
		present[v] = true
	}
	for _, s := range o.stored {
		if s.holder == nil {
			continue
		}
		own, _ := named.OfModel("", s.holder)
		for _, v := range own {
			if saved[v] = true; !present[v] {
				raw.Failf("", "the layer of %q has been replaced, %s", s.key, cure)
			}
		}
		if len(own) == 0 {
			raw.Failf("", "%q has been removed, %s", s.key, cure)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(variables)) {
		if !saved[variables[path]] {
			raw.Failf("", "%q has been added, %s", path, cure)
		}
	}
}

func (o *origin) write(folder string, tensors map[string]*tensor.Tensor, dtype tensor.DType) error {
	c := o.config.clone()
	c.set("architectures", []string{o.architecture.classFor(o.task)})
	c.set("dtype", dtype.String())
	c.set("torch_dtype", dtype.String()) // its name before transformers 5
	if o.labels != nil {
		names, ids := map[string]string{}, map[string]int{}
		for i, label := range o.labels {
			names[strconv.Itoa(i)], ids[label] = label, i
		}
		c.set("id2label", names)
		c.set("label2id", ids)
		delete(c.values, "num_labels")
	}
	if err := vfs.MkdirAll(folder); err != nil {
		return err
	}
	err := vfs.Replace(vfs.Join(folder, safetensors.WeightsName), func(w io.Writer) error {
		return safetensors.Write(w, tensors, map[string]string{"format": "pt"})
	})
	for _, c := range []*config{c, o.generation, o.preprocessor} {
		if c != nil && err == nil {
			err = c.write(folder)
		}
	}
	return err
}
