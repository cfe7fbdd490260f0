package pretrained

import (
	"math"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// llama is a decoder with rotary positions, grouped queries, RMS norms and a gated MLP.
// Mistral adds a sliding window, and Qwen2 biases.
type llama struct {
	Embedding *nn.EmbeddingLayer
	Blocks    []*llamaBlock
	Norm      *nn.NormLayer

	frequencies *tensor.Tensor
	context     int
}

type llamaBlock struct {
	AttentionNorm *nn.NormLayer
	Attention     *selfAttention
	MLPNorm       *nn.NormLayer
	MLP           *gatedMLP
}

type gatedMLP struct {
	Gate, Up   *nn.LinearLayer
	Activation *nn.FuncLayer
	Down       *nn.LinearLayer
}

func (m *llama) Forward(ids *tensor.Tensor) *tensor.Tensor { return runText("Forward", m, ids, pass{}) }

func (m *llama) run(ids *tensor.Tensor, p pass) *tensor.Tensor {
	x := embed(m.Embedding, ids)
	p.rotate = nn.Rotary(p.positions, m.frequencies.To(x.Device()))
	return m.Norm.Forward(runBlocks(m.Blocks, x, p))
}

func (b *llamaBlock) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	x = x.Add(b.Attention.run(b.AttentionNorm.Forward(x), p))
	return x.Add(b.MLP.Forward(b.MLPNorm.Forward(x)))
}

func (m *gatedMLP) Forward(x *tensor.Tensor) *tensor.Tensor {
	return nn.Observe(m, x, m.Down.Forward(m.Activation.Forward(m.Gate.Forward(x)).Mul(m.Up.Forward(x))))
}

func (m *llama) decoding() decoding {
	a := m.Blocks[0].Attention
	return decoding{m.Embedding, len(m.Blocks), a.Key.Weight.Dim(0) / a.width, a.width, m.context}
}

func buildLlama(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	family := c.text("model_type", "")
	width, inner, epsilon := c.size("hidden_size", 4096), c.size("intermediate_size", 11008), c.fraction("rms_norm_eps", 1e-6)
	queries := c.size("num_attention_heads", 32)
	keys, headWidth := c.size("num_key_value_heads", queries), c.size("head_dim", width/queries)
	if queries%keys != 0 {
		c.refuse("num_key_value_heads", "which does not divide num_attention_heads")
	}
	outBias, mlpBias := family == "llama" && c.flag("attention_bias", false), family == "llama" && c.flag("mlp_bias", false)
	bias := outBias || family == "qwen2"

	m := &llama{
		Embedding: body.embedding("embed_tokens", c.size("vocab_size", 32000), width),
		Norm:      body.rmsNorm("norm", width, epsilon),
		context:   c.size("max_position_embeddings", 2048),
	}
	for i := range c.size("num_hidden_layers", 32) {
		w, h := body.in("layers", i), newHeads(headWidth, c.fraction("attention_dropout", 0))
		h.causal, h.window = true, slidingWindow(c, family, i)
		m.Blocks = append(m.Blocks, &llamaBlock{
			AttentionNorm: w.rmsNorm("input_layernorm", width, epsilon),
			Attention: &selfAttention{
				Query: w.linear("self_attn.q_proj", width, queries*headWidth, bias),
				Key:   w.linear("self_attn.k_proj", width, keys*headWidth, bias),
				Value: w.linear("self_attn.v_proj", width, keys*headWidth, bias),
				Out:   w.linear("self_attn.o_proj", queries*headWidth, width, outBias),
				heads: h,
			},
			MLPNorm: w.rmsNorm("post_attention_layernorm", width, epsilon),
			MLP: &gatedMLP{
				Gate:       w.linear("mlp.gate_proj", width, inner, mlpBias),
				Up:         w.linear("mlp.up_proj", width, inner, mlpBias),
				Activation: c.activation("hidden_act", "silu"),
				Down:       w.linear("mlp.down_proj", inner, width, mlpBias),
			},
		})
	}
	m.frequencies = rotaryFrequencies(c, headWidth)
	switch t {
	case causalLM:
		return m, head.outputLayer(c, "lm_head", m.Embedding, false)
	case sequenceClassification:
		return m, head.classifier("score", width, false)
	case tokenClassification:
		return m, nn.Sequential(c.dropout("classifier_dropout", c.fraction("hidden_dropout", 0.1)), head.classifier("score", width, c.flag("token_classification_bias", true)))
	}
	return m, nil
}

// slidingWindow returns how many tokens a block sees, or 0 for all.
func slidingWindow(c *config, family string, block int) int {
	slides := family == "mistral"
	if family != "qwen2" {
		c.only("layer_types")
	} else if types := get[[]string](c, "layer_types", nil, "a list of names"); block >= len(types) {
		slides = c.flag("use_sliding_window", false) && block >= get(c, "max_window_layers", 28, "a whole number")
	} else if slides = types[block] == "sliding_attention"; !slides && types[block] != "full_attention" {
		c.unsupported("layer_types", "full_attention", "sliding_attention")
	}
	if !slides || string(c.values["sliding_window"]) == "null" {
		return 0
	}
	return c.size("sliding_window", 4096)
}

func rotaryFrequencies(c *config, width int) *tensor.Tensor {
	rope := c.object("rope_parameters")
	if c.has("rope_scaling") { // its name before transformers 5
		rope = c.object("rope_scaling")
	}
	c.only("rope_interleaved", false)
	c.only("partial_rotary_factor", 1)
	rope.only("partial_rotary_factor", 1)
	frequencies := nn.RotaryFrequencies(width, rope.positive("rope_theta", c.positive("rope_theta", 10_000)))
	key := "rope_type"
	if !rope.has(key) {
		key = "type"
	}
	switch factor := rope.positive("factor", 1); rope.text(key, "default") {
	case "default":
	case "linear":
		frequencies = frequencies.Div(factor)
	case "llama3": // slows the waves that are long beside the context of its first training, and blends between
		low, high := rope.positive("low_freq_factor", 1), rope.positive("high_freq_factor", 4)
		turns := frequencies.Mul(float64(rope.size("original_max_position_embeddings", 8192)) / (2 * math.Pi))
		frequencies = frequencies.Div(factor).Lerp(frequencies, turns.Sub(low).Div(high-low).Clip(0, 1))
	default:
		rope.unsupported(key, "default", "linear", "llama3")
	}
	return frequencies
}
