package pretrained_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/gradients/pretrained"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const vocabulary = 50

func with(base, changes object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

var (
	tinyText       = object{"vocab_size": vocabulary, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
	tinyGPT2       = with(tinyText, object{"n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": 64})
	tinyBERT       = with(tinyText, object{"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4, "num_hidden_layers": 2, "max_position_embeddings": 64})
	tinyLlama      = with(tinyBERT, object{"num_key_value_heads": 2})
	tinyDistilBERT = with(tinyText, object{"dim": 16, "hidden_dim": 24, "n_heads": 2, "n_layers": 2})
	tinyResNet     = object{"embedding_size": 4, "hidden_sizes": []int{8, 16}, "depths": []int{1, 2}}
	tinyViT        = object{"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_hidden_layers": 2, "image_size": 12, "patch_size": 4}
)

func writeJSON(t testing.TB, path string, value any) {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	check(t, os.WriteFile(path, text, 0o600))
}

// tiny has transformers make a model, and returns its folder and some inputs for it.
func tiny(t *testing.T, class string, settings object, dtype string) (string, tensors) {
	t.Helper()
	tensor.Seed(1) // so that no test depends on those before it
	folder := t.TempDir()
	ask(t, "make", folder, class, settings, dtype)
	if settings["vocab_size"] == nil {
		writeJSON(t, filepath.Join(folder, "preprocessor_config.json"), object{"size": 12, "image_mean": []float64{0.4, 0.5, 0.6}})
		return folder, tensors{"image": tensor.RandInt(256, 9, 31, 3).As(tensor.Uint8)}
	}
	mask := tensor.Arange(7).Less(tensor.Of([][]int{{7}, {4}}))
	return folder, tensors{"input_ids": tensor.RandInt(vocabulary-3, 2, 7).Add(3).Mul(mask), "attention_mask": mask, "token_type_ids": tensor.RandInt(2, 2, 7)}
}

// compare demands what transformers gives for the model that it has under a name, and returns what that complains of.
func compare(t *testing.T, model *pretrained.Model, name string, inputs tensors, tokens int, limit float64) []string {
	t.Helper()
	want, complaints := runReference(t, name, inputs, tokens)
	var got T
	if image := inputs["image"]; image != nil {
		pixels := model.Preprocess(image)
		needClose(t, "the pixels", pixels, want["pixels"], 1e-6)
		got = model.Forward(pixels)
	} else {
		got = model.Run(inputs["input_ids"], inputs["attention_mask"], inputs["token_type_ids"])
	}
	if mask := inputs["attention_mask"]; mask != nil && got.Rank() == 3 { // what a padding token gives means nothing
		got, want["result"] = got.Mul(mask.Unsqueeze(2)), want["result"].Mul(mask.Unsqueeze(2))
	}
	t.Logf("off by %.2g", needClose(t, "the result", got, want["result"], limit))
	if tokens > 0 {
		if got := slices.Collect(model.Generate(inputs["input_ids"].At(0).Ints(), pretrained.MaxTokens(tokens))); !slices.Equal(got, want["tokens"].Ints()) {
			t.Errorf("generated %v, want %v", got, want["tokens"].Ints())
		}
	}
	return complaints
}

// needOpenLengths demands that a model which is saved as ONNX take a batch, and a text, of another length.
func needOpenLengths(t *testing.T, model *pretrained.Model, inputs tensors) {
	t.Helper()
	var f any = model.Forward
	var examples []any
	var others []T
	if image := inputs["image"]; image != nil {
		examples, others = []any{graph.Open(model.Preprocess(image), "batch")}, []T{model.Preprocess(image, image.Flip(1))}
	} else {
		f = model.Run
		for _, name := range []string{"input_ids", "attention_mask", "token_type_ids"} {
			examples, others = append(examples, graph.Open(inputs[name], "batch", "time")), append(others, inputs[name].Slice(1, 0, 6).Tile(2, 1))
		}
	}
	traced, err := graph.Trace(f, examples...)
	check(t, err)
	file := filepath.Join(t.TempDir(), "model.onnx")
	check(t, traced.Save(file))
	loaded, err := graph.Load(file)
	check(t, err)
	if len(others) == 1 {
		needClose(t, "as ONNX", loaded.Call(others...)[0], model.Forward(others[0]), 1e-4)
	} else {
		needClose(t, "as ONNX", loaded.Call(others...)[0], model.Run(others[0], others[1], others[2]), 1e-4)
	}
}

func TestTinyModelsAgreeWithTransformers(t *testing.T) {
	llama3 := object{"rope_type": "llama3", "rope_theta": 100.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
	for _, c := range []struct {
		class    string
		settings object
	}{
		{"GPT2LMHeadModel", tinyGPT2},
		{"GPT2LMHeadModel", with(tinyGPT2, object{"tie_word_embeddings": false, "scale_attn_by_inverse_layer_idx": true, "n_inner": 8, "activation_function": "relu"})},
		{"GPT2Model", with(tinyGPT2, object{"scale_attn_weights": false})},
		{"GPT2ForSequenceClassification", tinyGPT2},
		{"GPT2ForTokenClassification", tinyGPT2},
		{"LlamaForCausalLM", with(tinyLlama, object{"tie_word_embeddings": true})},
		{"LlamaForCausalLM", with(tinyLlama, object{"head_dim": 16, "attention_bias": true, "mlp_bias": true, "rope_parameters": llama3})},
		{"LlamaModel", with(tinyLlama, object{"rope_parameters": object{"rope_type": "linear", "rope_theta": 100.0, "factor": 3.0}})},
		{"LlamaForSequenceClassification", with(tinyLlama, object{"num_labels": 3})},
		{"LlamaForTokenClassification", tinyLlama},
		{"MistralForCausalLM", with(tinyLlama, object{"sliding_window": 3})},
		{"Qwen2ForCausalLM", with(tinyLlama, object{"use_sliding_window": true, "sliding_window": 4, "max_window_layers": 1})},
		{"BertModel", tinyBERT},
		{"BertForMaskedLM", tinyBERT},
		{"BertForMaskedLM", with(tinyBERT, object{"tie_word_embeddings": false})},
		{"BertForSequenceClassification", tinyBERT},
		{"BertForTokenClassification", tinyBERT},
		{"BertForQuestionAnswering", tinyBERT},
		{"DistilBertForMaskedLM", tinyDistilBERT},
		{"DistilBertForSequenceClassification", tinyDistilBERT},
		{"DistilBertForTokenClassification", tinyDistilBERT},
		{"DistilBertForQuestionAnswering", tinyDistilBERT},
		{"ResNetForImageClassification", with(tinyResNet, object{"downsample_in_bottleneck": true})},
		{"ResNetModel", with(tinyResNet, object{"layer_type": "basic", "downsample_in_first_stage": true})},
		{"ViTForImageClassification", tinyViT},
		{"ViTModel", with(tinyViT, object{"qkv_bias": false})},
	} {
		t.Run(c.class, func(t *testing.T) {
			folder, inputs := tiny(t, c.class, c.settings, "float32")
			model, tokens := load(t, folder), 0
			if strings.HasSuffix(c.class, "CausalLM") || c.class == "GPT2LMHeadModel" {
				tokens = 40 // enough for the cache to grow
			}
			compare(t, model, folder, inputs, tokens, 1e-4)
			needOpenLengths(t, model, inputs)
			saved := t.TempDir()
			check(t, model.Save(saved))
			if complaints := compare(t, model, saved, inputs, 0, 1e-4); len(complaints) > 0 {
				t.Errorf("transformers finds fault with the saved keys %q", complaints)
			}
		})
	}
}

func TestTheFoldersSettingsForGreedyDecodingAreFollowed(t *testing.T) {
	folder, inputs := tiny(t, "Qwen2ForCausalLM", tinyLlama, "bfloat16")
	writeJSON(t, filepath.Join(folder, "generation_config.json"), object{"repetition_penalty": 1.5, "eos_token_id": []int{5, 6, 7}})
	compare(t, load(t, folder, pretrained.As(tensor.BFloat16)), folder, inputs, 30, 1e-4)
}

func TestFineTunedModelsLoadInTransformers(t *testing.T) {
	for class, settings := range map[string]object{
		"GPT2LMHeadModel": tinyGPT2, "LlamaForCausalLM": tinyLlama, "BertForMaskedLM": tinyBERT, "DistilBertModel": tinyDistilBERT, "ViTModel": tinyViT,
	} {
		t.Run(class, func(t *testing.T) {
			folder, inputs := tiny(t, class, settings, "float16")
			model := load(t, folder, pretrained.As(tensor.Int8), pretrained.Classifier("a", "b", "c"))
			x := inputs["input_ids"]
			if x == nil {
				x = model.Preprocess(inputs["image"], inputs["image"].Flip(0))
			}
			nn.AddLoRA(model.Body, 2, 4)
			nn.SetTraining(model, true)
			opt := optim.Adam(nn.Params(model), 0.01)
			loss := func() T { return nn.CrossEntropy(model.Forward(x), tensor.Of([]int{0, 2})) }
			for range 30 {
				opt.Minimize(loss)
			}
			if nn.SetTraining(model, false); loss().Item() > 0.3 {
				t.Errorf("the loss is still %v", loss())
			}
			saved := t.TempDir()
			check(t, model.Save(saved))
			if complaints := compare(t, model, saved, inputs, 0, 1e-4); len(complaints) > 0 {
				t.Errorf("transformers finds fault with the saved keys %q", complaints)
			}
			if labels := load(t, saved).Labels(); !slices.Equal(labels, []string{"a", "b", "c"}) {
				t.Errorf("the labels came back as %q", labels)
			}
		})
	}
}

func TestPublishedModelsAgreeWithTransformers(t *testing.T) {
	// The image has smooth parts, edges and noise.
	waves := tensor.Linspace(0, 9, 300).Reshape(300, 1, 1).Mul(tensor.Linspace(0, 2, 401).Reshape(401, 1)).Add(tensor.Arange(3)).Sin()
	image := tensors{"image": waves.Mul(3).Clip(-1, 1).Mul(100).Add(tensor.Rand(300, 401, 3).Mul(50)).Add(100).As(tensor.Uint8)}
	text := func(ids ...int) tensors { return tensors{"input_ids": tensor.Of([][]int{ids})} }
	sentence := text(101, 1996, 3007, 1997, 2605, 2003, 103, 1012, 102) // the capital of france is [MASK].
	for _, c := range []struct {
		name   string
		inputs tensors
		tokens int
	}{
		{"openai-community/gpt2", text(464, 3139, 286, 4881, 318), 20},
		{"HuggingFaceTB/SmolLM2-135M-Instruct", text(504, 3575, 282, 4649, 314), 20},
		{"google-bert/bert-base-uncased", sentence, 0},
		{"distilbert/distilbert-base-uncased-finetuned-sst-2-english", sentence, 0},
		{"microsoft/resnet-50", image, 0},
		{"google/vit-base-patch16-224", image, 0},
	} {
		t.Run(filepath.Base(c.name), func(t *testing.T) {
			compare(t, load(t, peer.HubWeights(t, c.name, "model.safetensors")), c.name, c.inputs, c.tokens, 1e-3)
		})
	}
}
