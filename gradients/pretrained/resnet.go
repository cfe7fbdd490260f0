package pretrained

import (
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// resNet is stages of residual blocks. Each stage after the first halves the height and the width.
type resNet struct {
	Stem *nn.SequentialLayer
	// Stages holds a Sequential of blocks for each stage.
	Stages *nn.SequentialLayer
}

type residualBlock struct {
	Layers *nn.SequentialLayer
	// Shortcut is empty, unless the block changes the shape.
	Shortcut *nn.SequentialLayer
}

func (m *resNet) Forward(images *tensor.Tensor) *tensor.Tensor {
	needImages(images)
	return nn.Observe(m, images, m.Stages.Forward(m.Stem.Forward(images)))
}

func (b *residualBlock) Forward(x *tensor.Tensor) *tensor.Tensor {
	return b.Layers.Forward(x).Add(b.Shortcut.Forward(x)).ReLU()
}

func buildResNet(c *config, body, head weights, t task) (nn.Layer, nn.Layer) {
	c.only("hidden_act", "relu")
	c.only("layer_type", "basic", "bottleneck")
	width, widths, depths := c.size("embedding_size", 64), c.sizes("hidden_sizes", 256, 512, 1024, 2048), c.sizes("depths", 3, 4, 6, 3)
	if len(depths) != len(widths) {
		raw.Failf("", "in %s, depths and hidden_sizes differ in length", configName)
	}
	stem := append(convAndNorm(body.in("embedder.embedder"), c.size("num_channels", 3), width, 7, 2), nn.ReLU(), nn.MaxPool2D(3, nn.Stride(2), nn.Padding(1)))
	m := &resNet{Stem: nn.Sequential(stem...), Stages: nn.Sequential()}
	for i, out := range widths {
		stage, stride := nn.Sequential(), 2
		if i == 0 && !c.flag("downsample_in_first_stage", false) {
			stride = 1
		}
		for j := range depths[i] {
			stage.Layers = append(stage.Layers, newResidualBlock(c, body.in("encoder.stages", i, "layers", j), width, out, stride))
			width, stride = out, 1
		}
		m.Stages.Layers = append(m.Stages.Layers, stage)
	}
	if t == imageClassification {
		return m, head.classifier("classifier.1", width, true)
	}
	return m, nil
}

func newResidualBlock(c *config, w weights, in, out, stride int) *residualBlock {
	b := &residualBlock{Layers: nn.Sequential(), Shortcut: nn.Sequential()}
	if in != out || stride != 1 {
		b.Shortcut.Layers = convAndNorm(w.in("shortcut"), in, out, 1, stride)
	}
	type step struct{ out, size, stride int }
	steps := []step{{out / 4, 1, 1}, {out / 4, 3, stride}, {out, 1, 1}}
	if c.text("layer_type", "bottleneck") == "basic" {
		steps = []step{{out, 3, stride}, {out, 3, 1}}
	} else if c.flag("downsample_in_bottleneck", false) {
		steps[0].stride, steps[1].stride = stride, 1
	}
	for i, s := range steps {
		if i > 0 {
			b.Layers.Layers = append(b.Layers.Layers, nn.ReLU())
		}
		b.Layers.Layers, in = append(b.Layers.Layers, convAndNorm(w.in("layer", i), in, s.out, s.size, s.stride)...), s.out
	}
	return b
}

func convAndNorm(w weights, in, out, size, stride int) []nn.Layer {
	return []nn.Layer{w.conv("convolution", in, out, size, stride, size/2, false), w.batchNorm("normalization", out)}
}
