package pretrained

import (
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// gpt2 is a decoder with learnt positions, which normalises before each step of a block.
type gpt2 struct {
	Embedding, Positions *nn.EmbeddingLayer
	Dropout              *nn.DropoutLayer
	Blocks               []*gpt2Block
	Norm                 *nn.NormLayer
}

type gpt2Block struct {
	AttentionNorm *nn.NormLayer
	Attention     *gpt2Attention
	MLPNorm       *nn.NormLayer
	MLP           *mlp
	Dropout       *nn.DropoutLayer
}

type gpt2Attention struct {
	// In makes the queries, the keys and the values, with a third of its outputs for each.
	In, Out *nn.LinearLayer
	*heads
}

func (m *gpt2) Forward(ids *tensor.Tensor) *tensor.Tensor { return runText("Forward", m, ids, pass{}) }

func (m *gpt2) run(ids *tensor.Tensor, p pass) *tensor.Tensor {
	x := m.Dropout.Forward(embed(m.Embedding, ids).Add(embedPositions(m.Positions, p)))
	return m.Norm.Forward(runBlocks(m.Blocks, x, p))
}

func (b *gpt2Block) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	x = x.Add(b.Dropout.Forward(b.Attention.run(b.AttentionNorm.Forward(x), p)))
	return x.Add(b.Dropout.Forward(b.MLP.Forward(b.MLPNorm.Forward(x))))
}

func (a *gpt2Attention) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	qkv := a.In.Forward(x).Chunk(-1, 3)
	return nn.Observe(a, x, a.Out.Forward(a.attend(qkv[0], qkv[1], qkv[2], p)))
}

func (m *gpt2) decoding() decoding {
	a := m.Blocks[0].Attention
	return decoding{m.Embedding, len(m.Blocks), a.Out.Weight.Dim(1) / a.width, a.width, m.Positions.Weight.Dim(0)}
}

func buildGPT2(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	width, epsilon := c.size("n_embd", 768), c.fraction("layer_norm_epsilon", 1e-5)
	inner := c.size("n_inner", 4*width)
	m := &gpt2{
		Embedding: body.embedding("wte", c.size("vocab_size", 50257), width),
		Positions: body.embedding("wpe", c.size("n_positions", 1024), width),
		Dropout:   c.dropout("embd_pdrop", 0.1),
		Norm:      body.layerNorm("ln_f", width, epsilon),
	}
	for i := range c.size("n_layer", 12) {
		w, h := body.in("h", i), newHeads(c.headWidth(width, "n_head", 12), c.fraction("attn_pdrop", 0.1))
		if h.causal = true; !c.flag("scale_attn_weights", true) {
			h.scale = 1
		}
		if c.flag("scale_attn_by_inverse_layer_idx", false) {
			h.scale /= float64(i + 1)
		}
		m.Blocks = append(m.Blocks, &gpt2Block{
			AttentionNorm: w.layerNorm("ln_1", width, epsilon),
			Attention:     &gpt2Attention{w.transposedLinear("attn.c_attn", width, 3*width), w.transposedLinear("attn.c_proj", width, width), h},
			MLPNorm:       w.layerNorm("ln_2", width, epsilon),
			MLP:           &mlp{w.transposedLinear("mlp.c_fc", width, inner), c.activation("activation_function", "gelu_new"), w.transposedLinear("mlp.c_proj", inner, width)},
			Dropout:       c.dropout("resid_pdrop", 0.1),
		})
	}
	switch t {
	case causalLM:
		return m, head.outputLayer(c, "lm_head", m.Embedding, true)
	case sequenceClassification:
		return m, head.classifier("score", width, false)
	case tokenClassification:
		return m, nn.Sequential(c.dropout("classifier_dropout", c.fraction("hidden_dropout", 0.1)), head.classifier("classifier", width, true))
	}
	return m, nil
}
