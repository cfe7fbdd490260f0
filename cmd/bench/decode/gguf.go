package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"
)

// The numbers that the GGUF format gives to types.
const (
	uint32Value, float32Value, stringValue uint32 = 4, 6, 8
	float32Tensor, float16Tensor           uint32 = 0, 1

	ggufVersion, ggufAlignment = 3, 32
)

var ggufNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm", "mlp.", "ffn_", "self_attn.o", "attn_output", "self_attn.", "attn_", "_proj", "")

// writeGGUF writes a Llama for llama.cpp, with Float16 matrices. The file is fit only for timing:
// it has no vocabulary, and its queries and keys are not in the order that llama.cpp rotates.
func writeGGUF(path, folder string) error {
	text, err := vfs.ReadFile(vfs.Join(folder, "config.json"))
	if err != nil {
		return err
	}
	var config map[string]any
	if err := json.Unmarshal(text, &config); err != nil {
		return err
	}
	var header, data bytes.Buffer
	put := func(values ...any) {
		for _, value := range values {
			if s, ok := value.(string); ok {
				value = append(binary.LittleEndian.AppendUint64(nil, uint64(len(s))), s...)
			}
			_ = binary.Write(&header, binary.LittleEndian, value) // a buffer takes any value of fixed size
		}
	}
	align := func(b *bytes.Buffer) { b.Write(make([]byte, -b.Len()&(ggufAlignment-1))) }
	sizes := map[string]string{
		"vocab_size": "vocab_size", "context_length": "max_position_embeddings", "embedding_length": "hidden_size", "block_count": "num_hidden_layers",
		"feed_forward_length": "intermediate_size", "attention.head_count": "num_attention_heads", "attention.head_count_kv": "num_key_value_heads",
	}
	return safetensors.WithWeights(folder, func(file *safetensors.File) error {
		put([]byte("GGUF"), uint32(ggufVersion), uint64(len(file.Entries)), uint64(len(sizes)+3))
		put("general.architecture", stringValue, "llama", "tokenizer.ggml.model", stringValue, "none")
		put("llama.attention.layer_norm_rms_epsilon", float32Value, float32(config["rms_norm_eps"].(float64)))
		for name, key := range sizes {
			put("llama."+name, uint32Value, uint32(config[key].(float64)))
		}
		for _, e := range file.Entries {
			x, err := file.Read(e)
			if err != nil {
				return err
			}
			put(ggufNames.Replace(e.Name), uint32(len(e.Shape)))
			for _, length := range slices.Backward(e.Shape) {
				put(uint64(length))
			}
			kind, dtype := float16Tensor, tensor.Float16
			if x.Rank() == 1 {
				kind, dtype = float32Tensor, tensor.Float32
			}
			put(kind, uint64(data.Len()))
			if err := tensorbytes.Write(&data, x.As(dtype)); err != nil {
				return err
			}
			align(&data)
		}
		align(&header)
		return os.WriteFile(path, append(header.Bytes(), data.Bytes()...), 0o600)
	})
}
