package pretrained

import (
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// bert is an encoder with learnt positions, which normalises after each step of a block.
// DistilBERT is the same, with no Types.
type bert struct {
	Embedding, Positions, Types *nn.EmbeddingLayer
	Norm                        *nn.NormLayer
	Dropout                     *nn.DropoutLayer
	Blocks                      []*bertBlock
	// Pooler is not used. A model with no head keeps it, so as to be saved whole.
	Pooler *nn.LinearLayer
}

type bertBlock struct {
	Attention        *selfAttention
	AttentionDropout *nn.DropoutLayer
	AttentionNorm    *nn.NormLayer
	MLP              *mlp
	MLPDropout       *nn.DropoutLayer
	MLPNorm          *nn.NormLayer
}

// A maskedHead predicts the token at each position.
type maskedHead struct {
	Dense      *nn.LinearLayer
	Activation *nn.FuncLayer
	Norm       *nn.NormLayer
	Out        nn.Layer
	Bias       *tensor.Tensor
}

func (m *bert) Forward(ids *tensor.Tensor) *tensor.Tensor { return runText("Forward", m, ids, pass{}) }

func (m *bert) run(ids *tensor.Tensor, p pass) *tensor.Tensor {
	x := embed(m.Embedding, ids)
	if m.Types != nil {
		if p.types == nil {
			p.types = tensor.Full(0).To(ids.Device())
		}
		x = x.Add(embed(m.Types, p.types.As(tensor.Int64)))
	}
	return runBlocks(m.Blocks, m.Dropout.Forward(m.Norm.Forward(x.Add(embedPositions(m.Positions, p)))), p)
}

func (b *bertBlock) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	x = b.AttentionNorm.Forward(x.Add(b.AttentionDropout.Forward(b.Attention.run(x, p))))
	return b.MLPNorm.Forward(x.Add(b.MLPDropout.Forward(b.MLP.Forward(x))))
}

func (h *maskedHead) Forward(x *tensor.Tensor) *tensor.Tensor {
	return nn.Observe(h, x, h.Out.Forward(h.Norm.Forward(h.Activation.Forward(h.Dense.Forward(x)))).Add(h.Bias))
}

func buildBERT(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	c.only("position_embedding_type", "absolute")
	c.only("is_decoder", false)
	width, inner, epsilon := c.size("hidden_size", 768), c.size("intermediate_size", 3072), c.fraction("layer_norm_eps", 1e-12)
	vocabulary, dropout := c.size("vocab_size", 30522), c.fraction("hidden_dropout_prob", 0.1)
	m := &bert{
		Embedding: body.embedding("embeddings.word_embeddings", vocabulary, width),
		Positions: body.embedding("embeddings.position_embeddings", c.size("max_position_embeddings", 512), width),
		Types:     body.embedding("embeddings.token_type_embeddings", c.size("type_vocab_size", 2), width),
		Norm:      body.layerNorm("embeddings.LayerNorm", width, epsilon),
		Dropout:   nn.Dropout(dropout),
	}
	for i := range c.size("num_hidden_layers", 12) {
		w := body.in("encoder.layer", i)
		m.Blocks = append(m.Blocks, &bertBlock{
			Attention: &selfAttention{
				Query: w.linear("attention.self.query", width, width, true),
				Key:   w.linear("attention.self.key", width, width, true),
				Value: w.linear("attention.self.value", width, width, true),
				Out:   w.linear("attention.output.dense", width, width, true),
				heads: newHeads(c.headWidth(width, "num_attention_heads", 12), c.fraction("attention_probs_dropout_prob", 0.1)),
			},
			AttentionDropout: nn.Dropout(dropout),
			AttentionNorm:    w.layerNorm("attention.output.LayerNorm", width, epsilon),
			MLP:              &mlp{w.linear("intermediate.dense", width, inner, true), c.activation("hidden_act", "gelu"), w.linear("output.dense", inner, width, true)},
			MLPDropout:       nn.Dropout(dropout),
			MLPNorm:          w.layerNorm("output.LayerNorm", width, epsilon),
		})
	}
	switch t {
	case maskedLM:
		w := head.in("cls.predictions")
		h := &maskedHead{
			Dense:      w.linear("transform.dense", width, width, true),
			Activation: c.activation("hidden_act", "gelu"),
			Norm:       w.layerNorm("transform.LayerNorm", width, epsilon),
			Out:        w.outputLayer(c, "decoder", m.Embedding, true),
		}
		if _, tied := h.Out.(*tiedOutput); w.has("decoder.bias") && (!tied || !w.has("bias")) {
			w.field(&h.Bias, "decoder.bias", vocabulary)
			w.store("bias", nil, func() *tensor.Tensor { return h.Bias })
		} else {
			w.field(&h.Bias, "bias", vocabulary)
		}
		return m, h
	case sequenceClassification:
		return m, nn.Sequential(body.headLinear("pooler.dense", width, width), nn.Tanh(), c.dropout("classifier_dropout", dropout), head.classifier("classifier", width, true))
	case tokenClassification:
		return m, nn.Sequential(c.dropout("classifier_dropout", dropout), head.classifier("classifier", width, true))
	case questionAnswering:
		return m, head.linear("qa_outputs", width, 2, true)
	}
	if body.has("pooler.dense.weight") {
		m.Pooler = body.linear("pooler.dense", width, width, true)
	}
	return m, nil
}
