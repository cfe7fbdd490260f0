package pretrained

import "github.com/gonabla/gonabla/gradients/nn"

// buildDistilBERT fills a [bert] from the names that DistilBERT has for its settings and weights.
func buildDistilBERT(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	const epsilon = 1e-12
	width, inner := c.size("dim", 768), c.size("hidden_dim", 3072)
	vocabulary, dropout := c.size("vocab_size", 30522), c.fraction("dropout", 0.1)
	m := &bert{
		Embedding: body.embedding("embeddings.word_embeddings", vocabulary, width),
		Positions: body.embedding("embeddings.position_embeddings", c.size("max_position_embeddings", 512), width),
		Norm:      body.layerNorm("embeddings.LayerNorm", width, epsilon),
		Dropout:   nn.Dropout(dropout),
	}
	for i := range c.size("n_layers", 6) {
		w := body.in("transformer.layer", i)
		m.Blocks = append(m.Blocks, &bertBlock{
			Attention: &selfAttention{
				Query: w.linear("attention.q_lin", width, width, true),
				Key:   w.linear("attention.k_lin", width, width, true),
				Value: w.linear("attention.v_lin", width, width, true),
				Out:   w.linear("attention.out_lin", width, width, true),
				heads: newHeads(c.headWidth(width, "n_heads", 12), c.fraction("attention_dropout", 0.1)),
			},
			AttentionDropout: nn.Dropout(0),
			AttentionNorm:    w.layerNorm("sa_layer_norm", width, epsilon),
			MLP:              &mlp{w.linear("ffn.lin1", width, inner, true), c.activation("activation", "gelu"), w.linear("ffn.lin2", inner, width, true)},
			MLPDropout:       nn.Dropout(dropout),
			MLPNorm:          w.layerNorm("output_layer_norm", width, epsilon),
		})
	}
	switch t {
	case maskedLM:
		h := &maskedHead{
			Dense:      head.linear("vocab_transform", width, width, true),
			Activation: c.activation("activation", "gelu"),
			Norm:       head.layerNorm("vocab_layer_norm", width, epsilon),
			Out:        head.outputLayer(c, "vocab_projector", m.Embedding, true),
		}
		head.field(&h.Bias, "vocab_projector.bias", vocabulary)
		return m, h
	case sequenceClassification:
		return m, nn.Sequential(head.headLinear("pre_classifier", width, width), nn.ReLU(), c.dropout("seq_classif_dropout", 0.2), head.classifier("classifier", width, true))
	case tokenClassification:
		return m, nn.Sequential(nn.Dropout(dropout), head.classifier("classifier", width, true))
	case questionAnswering:
		return m, nn.Sequential(c.dropout("qa_dropout", 0.1), head.linear("qa_outputs", width, 2, true))
	}
	return m, nil
}
