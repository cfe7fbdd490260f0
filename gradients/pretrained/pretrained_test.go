package pretrained_test

// These tests need no Python. Their model is a Llama of two blocks, written by hand.

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/pretrained"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var handConfig = object{
	"model_type": "llama", "architectures": []string{"LlamaForCausalLM"}, "vocab_size": vocabulary, "hidden_size": 16, "intermediate_size": 24,
	"num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 400, "rope_theta": 100, "rope_scaling": nil,
}

// handMade writes the model, with some changes to its configuration, and returns its folder.
func handMade(t *testing.T, changes object) string {
	t.Helper()
	tensor.Seed(uint64(len(changes)))
	folder, config := t.TempDir(), with(handConfig, changes)
	weights := tensors{"model.embed_tokens.weight": tensor.Randn(vocabulary, 16), "lm_head.weight": tensor.Randn(vocabulary, 16), "model.norm.weight": tensor.Ones(16)}
	for i := range 2 {
		shapes := map[string][]int{
			"input_layernorm": {16}, "post_attention_layernorm": {16}, "mlp.gate_proj": {24, 16}, "mlp.up_proj": {24, 16}, "mlp.down_proj": {16, 24},
			"self_attn.q_proj": {16, 16}, "self_attn.k_proj": {8, 16}, "self_attn.v_proj": {8, 16}, "self_attn.o_proj": {16, 16},
		}
		for _, name := range slices.Sorted(maps.Keys(shapes)) {
			weights[fmt.Sprintf("model.layers.%d.%s.weight", i, name)] = tensor.Randn(shapes[name]...).Mul(0.3)
		}
	}
	writeJSON(t, filepath.Join(folder, "config.json"), config)
	writeTensors(t, filepath.Join(folder, "model.safetensors"), weights)
	return folder
}

func needError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestWhatCannotBeLoadedIsNamed(t *testing.T) {
	for want, changes := range map[string]object{
		`model_type is "t5", which is not implemented; it may be one of ["bert"`: {"model_type": "t5"},
		`rope_type is "yarn", which is not implemented`:                          {"rope_scaling": object{"rope_type": "yarn"}},
		`quantization_config is {"bits":4}, which is not implemented`:            {"quantization_config": object{"bits": 4}},
		`hidden_act is "mish"`:                                             {"hidden_act": "mish"},
		`partial_rotary_factor is 0.5`:                                     {"partial_rotary_factor": 0.5},
		`head of LlamaForQuestionAnswering is not implemented`:             {"architectures": []string{"LlamaForQuestionAnswering"}},
		`hidden_size is "16", but must be a whole number`:                  {"hidden_size": "16"},
		`num_attention_heads is 0, but must be from 1`:                     {"num_attention_heads": 0},
		`lack "model.layers.2.input_layernorm.weight"`:                     {"num_hidden_layers": 2_000_000_000},
		`have "model.layers.1.input_layernorm.weight"`:                     {"num_hidden_layers": 1},
		`has shape [50 16], but by config.json it must be [2000000000 16]`: {"vocab_size": 2_000_000_000},
	} {
		_, err := pretrained.Load(handMade(t, changes))
		needError(t, err, want)
	}
	folder := handMade(t, nil)
	_, err := pretrained.Load(folder, pretrained.MaxTokens(1))
	needError(t, err, "MaxTokens does not apply")
	check(t, os.Truncate(filepath.Join(folder, "model.safetensors"), 5000))
	_, err = pretrained.Load(folder)
	needError(t, err, "cut short")
	check(t, os.Remove(filepath.Join(folder, "model.safetensors")))
	_, err = pretrained.Load(folder)
	needError(t, err, "neither model.safetensors nor")
	check(t, os.WriteFile(filepath.Join(folder, "model.onnx"), nil, 0o600))
	_, err = pretrained.Load(folder)
	needError(t, err, "load that with graph.Load")
	_, err = pretrained.Load("openai-community/gpt2")
	needError(t, err, "write hf://openai-community/gpt2")
	if _, err := pretrained.Load(t.TempDir()); status.CodeOf(err) != status.NotFound {
		t.Errorf("an empty folder gave %v", err)
	}
}

func TestMisuseNamesItsCure(t *testing.T) {
	folder := handMade(t, nil)
	model, ids := load(t, folder), tensor.Of([][]int{{1, 2}})
	for want, f := range map[string]func(){
		"tensor.Of([][]int{ids})":    func() { model.Forward(ids.At(0)) },
		"in the shape of the ids":    func() { model.Run(ids, ids.At(0), nil) },
		"the prompt has 0 tokens":    func() { model.Generate(nil) },
		"must have from 1 to 399":    func() { model.Generate(make([]int, 400)) },
		"the model's own tokenizer":  func() { model.Generate([]int{1, vocabulary}) },
		"is a LlamaModel":            func() { load(t, folder, pretrained.NoHead()).Generate([]int{1}) },
		"no preprocessor_config":     func() { model.Preprocess(ids) },
		"Temperature(0) is greedy":   func() { load(t, handMade(t, object{"num_beams": 4})).Generate([]int{1}) },
		"no_repeat_ngram_size is 3,": func() { load(t, handMade(t, object{"no_repeat_ngram_size": 3})).Generate([]int{1}) },
	} {
		needError(t, tensor.Try(f), want)
	}
	load(t, handMade(t, object{"num_beams": 4})).Generate([]int{1}, pretrained.Temperature(0))
	model.Head = nn.Linear(16, 3)
	needError(t, model.Save(t.TempDir()), "has been replaced")
}

func TestGenerateAgreesWithForward(t *testing.T) {
	model := load(t, handMade(t, nil), pretrained.As(tensor.Float64))
	prompt := tensor.RandInt(vocabulary, 380).Ints() // more than one piece
	tape := gradients.NewTape()
	defer tape.Close()
	tokens := model.Generate(prompt)
	got := slices.Collect(tokens)
	want := model.Forward(tensor.Of([][]int{slices.Concat(prompt, got)})).At(0).Slice(0, 379, 399).ArgMax(1).Ints()
	if !slices.Equal(got, want) {
		t.Errorf("generated %v until the context was full, want %v", got, want)
	}
	if again := slices.Collect(tokens); !slices.Equal(again, got) {
		t.Errorf("a second loop gave %v", again)
	}
	if stopped := slices.Collect(model.Generate(prompt, pretrained.StopAt(got[0]))); len(stopped) != 1 {
		t.Errorf("StopAt(%d) gave %v", got[0], stopped)
	}
}

func TestGoroutinesGenerateAtOnce(t *testing.T) {
	model := load(t, handMade(t, nil))
	generate := func() []int { return slices.Collect(model.Generate([]int{3, 4}, pretrained.MaxTokens(5))) }
	want := generate()
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if got := generate(); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	group.Wait()
}

func TestSamplesFollowTheirProbabilities(t *testing.T) {
	model, counts := load(t, handMade(t, nil)), make([]float32, vocabulary)
	const draws = 400
	for range draws {
		for id := range model.Generate([]int{7}, pretrained.MaxTokens(1), pretrained.Temperature(3), pretrained.TopK(6), pretrained.TopP(0.8)) {
			counts[id] += 1.0 / draws
		}
	}
	want := nn.TopP(nn.TopK(model.Forward(tensor.Of([][]int{{7}})).At(0, 0).Div(3), 6), 0.8).Softmax(0)
	needClose(t, "the shares", tensor.Of(counts), want, 2/math.Sqrt(draws))
	needClose(t, "the tokens that were drawn", tensor.Of(counts).Sign(), want.Sign(), 0)
}

func TestPaddingAtEitherEndChangesNothing(t *testing.T) {
	model := load(t, handMade(t, nil), pretrained.Classifier("a", "b"))
	ids := tensor.Of([][]int{{0, 0, 5, 6, 7}, {5, 6, 7, 0, 0}})
	needClose(t, "the logits", model.Run(ids, ids.Greater(0), nil), model.Forward(tensor.Of([][]int{{5, 6, 7}, {5, 6, 7}})), 1e-5)
}

func TestNarrowWeightsStayClose(t *testing.T) {
	folder, ids := handMade(t, nil), tensor.RandInt(vocabulary, 2, 5)
	want := load(t, folder).Forward(ids).Softmax(-1)
	for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float16, tensor.Int8} {
		model, converted := load(t, folder, pretrained.As(dtype)), load(t, folder)
		nn.As(converted, dtype)
		if got := nn.State(model)["Body.Blocks.1.MLP.Up.Weight"].DType(); got != dtype {
			t.Errorf("a weight is %v, want %v", got, dtype)
		}
		needClose(t, dtype.String(), model.Forward(ids).Softmax(-1), want, 0.1)
		needClose(t, "by nn.As", converted.Forward(ids), model.Forward(ids), 0)
	}
}

func TestAModelIsAnOrdinaryOne(t *testing.T) {
	folder, ids := handMade(t, nil), tensor.RandInt(vocabulary, 1, 5)
	model := load(t, folder)
	want := model.Forward(ids)
	needClose(t, "compiled", graph.Compile(model.Forward)(ids), want, 1e-4)
	traced, err := graph.Trace(model.Forward, ids)
	check(t, err)
	needClose(t, "traced", traced.Call(ids)[0], want, 1e-4)

	file, other := filepath.Join(t.TempDir(), "saved.safetensors"), load(t, handMade(t, object{"use_cache": true})) // other weights
	check(t, checkpoint.Save(file, checkpoint.State{"model": model}))
	check(t, checkpoint.Load(file, checkpoint.State{"model": other}))
	needClose(t, "from a checkpoint", other.Forward(ids), want, 0)

	var elsewhere *pretrained.Model
	tensor.OnDevice("CPU:1", func() { elsewhere = load(t, folder) })
	if next := slices.Collect(elsewhere.Generate(ids.Ints(), pretrained.MaxTokens(1))); nn.Params(elsewhere)[0].Device() != "CPU:1" || next[0] != want.At(0, -1).ArgMax(0).Ints()[0] {
		t.Errorf("a model on %s generated %v", nn.Params(elsewhere)[0].Device(), next)
	}

	seen := nn.Capture(model, func() T { return model.Forward(ids).At(0, 2, 9) }, "Body.Embedding", "Body.Blocks.*", "Head")
	needClose(t, "the head's output", seen.At("Head").Output, want, 0)
	needClose(t, "a block's input", seen.At("Body.Blocks.1").Input, seen.At("Body.Blocks.0").Output, 0)
	needClose(t, "the sums of attention", seen.Attention(1).Sum(-1), tensor.Ones(1, 4, 5), 1e-5)
	if matter := seen.At("Body.Embedding").Attribution().NotEqual(0).Bools(); !slices.Equal(matter, []bool{true, true, true, false, false}) {
		t.Errorf("the tokens that matter to the third are %v", matter)
	}
}

func TestACheckpointLoadsOnlyUnderItsLabels(t *testing.T) {
	folder := handMade(t, nil)
	for _, partOf := range []func(*pretrained.Model) any{
		func(m *pretrained.Model) any { return m },
		func(m *pretrained.Model) any { return nn.ParamsAt(m, "Head") },
		func(m *pretrained.Model) any { nn.As(m, tensor.BFloat16); return m },
		func(m *pretrained.Model) any { nn.AddLoRA(m, 1, 1, "Head"); nn.MergeLoRA(m); return m },
	} {
		state := func(labels ...string) checkpoint.State {
			return checkpoint.State{"m": partOf(load(t, folder, pretrained.Classifier(labels...)))}
		}
		saved := t.TempDir()
		if err := errors.Join(checkpoint.Save(saved, state("spam", "ham")), checkpoint.Load(saved, state("spam", "ham"))); err != nil {
			t.Fatal(err)
		}
		needError(t, checkpoint.Load(saved, state("ham", "spam")), `saved for ["spam","ham"], but the model has ["ham","spam"]`)
	}
}
