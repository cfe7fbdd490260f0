package pretrained_test

import (
	"fmt"
	"slices"

	"github.com/gonabla/gonabla/gradients/pretrained"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A published model comes from a URI such as hf://openai-community/gpt2. This
// one's block is all zeros, so it only tells the position of the last token.
func Example() {
	_ = vfs.MkdirAll("mem://counter")
	_ = vfs.WriteFile("mem://counter/config.json", []byte(`{"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"],
		"n_layer": 1, "n_head": 1, "n_embd": 8, "n_positions": 8, "vocab_size": 8}`))
	weights := map[string]*tensor.Tensor{
		"wte.weight": tensor.Eye(8), "wpe.weight": tensor.Eye(8).Mul(10), "ln_f.weight": tensor.Ones(8), "ln_f.bias": tensor.Zeros(8),
	}
	for layer, shape := range map[string][]int{
		"ln_1": {8}, "attn.c_attn": {8, 24}, "attn.c_proj": {8, 8}, "ln_2": {8}, "mlp.c_fc": {8, 32}, "mlp.c_proj": {32, 8},
	} {
		weights["h.0."+layer+".weight"], weights["h.0."+layer+".bias"] = tensor.Zeros(shape...), tensor.Zeros(shape[len(shape)-1])
	}
	_ = dataio.SaveAll("mem://counter/model.safetensors", weights)

	model, err := pretrained.Load("mem://counter")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(slices.Collect(model.Generate([]int{7, 7}, pretrained.MaxTokens(4))))
	// Output: [1 2 3 4]
}
