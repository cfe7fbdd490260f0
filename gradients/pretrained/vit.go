package pretrained

import (
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// vit is the vision transformer: an encoder whose tokens are a class token and the patches of an image.
type vit struct {
	Patches               *nn.ConvLayer
	ClassToken, Positions *tensor.Tensor
	Dropout               *nn.DropoutLayer
	Blocks                []*vitBlock
	Norm                  *nn.NormLayer
	// Pooler is not used. A model with no head keeps it, so as to be saved whole.
	Pooler *nn.LinearLayer

	side int
}

type vitBlock struct {
	AttentionNorm *nn.NormLayer
	Attention     *selfAttention
	MLPNorm       *nn.NormLayer
	MLP           *mlp
	Dropout       *nn.DropoutLayer
}

func (m *vit) Forward(images *tensor.Tensor) *tensor.Tensor {
	if needImages(images); images.Dim(1) != m.side || images.Dim(2) != m.side {
		raw.Failf("Forward", "the images have shape %v, but must be %d high and wide; Preprocess resizes them", raw.Shape(images), m.side)
	}
	return nn.Observe(m, images, raw.Scratch(func() *tensor.Tensor {
		batch, width := images.Len(0), m.Positions.Dim(2)
		patches := m.Patches.Forward(images).ReshapeTo(batch, m.Positions.Dim(1)-1, width)
		x := tensor.Concat(1, m.ClassToken.Expand(batch, 1, width), patches).Add(m.Positions)
		return m.Norm.Forward(runBlocks(m.Blocks, m.Dropout.Forward(x), pass{}))
	}))
}

func (b *vitBlock) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	x = x.Add(b.Dropout.Forward(b.Attention.run(b.AttentionNorm.Forward(x), p)))
	return x.Add(b.Dropout.Forward(b.MLP.Forward(b.MLPNorm.Forward(x))))
}

func buildViT(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	width, inner, epsilon := c.size("hidden_size", 768), c.size("intermediate_size", 3072), c.fraction("layer_norm_eps", 1e-12)
	side, patch, bias := c.size("image_size", 224), c.size("patch_size", 16), c.flag("qkv_bias", true)
	m := &vit{
		Patches: body.conv("embeddings.patch_embeddings.projection", c.size("num_channels", 3), width, patch, patch, 0, true),
		Dropout: c.dropout("hidden_dropout_prob", 0),
		Norm:    body.layerNorm("layernorm", width, epsilon),
		side:    side,
	}
	body.field(&m.ClassToken, "embeddings.cls_token", 1, 1, width)
	body.field(&m.Positions, "embeddings.position_embeddings", 1, 1+(side/patch)*(side/patch), width)
	for i := range c.size("num_hidden_layers", 12) {
		w := body.in("encoder.layer", i)
		m.Blocks = append(m.Blocks, &vitBlock{
			AttentionNorm: w.layerNorm("layernorm_before", width, epsilon),
			Attention: &selfAttention{
				Query: w.linear("attention.attention.query", width, width, bias),
				Key:   w.linear("attention.attention.key", width, width, bias),
				Value: w.linear("attention.attention.value", width, width, bias),
				Out:   w.linear("attention.output.dense", width, width, true),
				heads: newHeads(c.headWidth(width, "num_attention_heads", 12), c.fraction("attention_probs_dropout_prob", 0)),
			},
			MLPNorm: w.layerNorm("layernorm_after", width, epsilon),
			MLP:     &mlp{w.linear("intermediate.dense", width, inner, true), c.activation("hidden_act", "gelu"), w.linear("output.dense", inner, width, true)},
			Dropout: c.dropout("hidden_dropout_prob", 0),
		})
	}
	if t == imageClassification {
		return m, head.classifier("classifier", width, true)
	}
	if body.has("pooler.dense.weight") {
		m.Pooler = body.linear("pooler.dense", width, c.size("pooler_output_size", width), true)
	}
	return m, nil
}
