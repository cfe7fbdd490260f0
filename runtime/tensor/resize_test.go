package tensor_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestResizingAgreesWithPyTorch(t *testing.T) {
	images := tensor.Randn(2, 7, 6, 3)
	for _, size := range [][2]int{{1, 1}, {7, 6}, {3, 4}, {14, 3}, {10, 17}} {
		h, w := size[0], size[1]
		for code, f := range map[string]func(T) T{
			"F.interpolate(x, (%d, %d), mode='bilinear')": func(x T) T { return x.ResizeBilinear(h, w) },
			"F.adaptive_avg_pool2d(x, (%d, %d))":          func(x T) T { return x.AdaptiveAvgPool(h, w) },
			"F.adaptive_max_pool2d(x, (%d, %d))":          func(x T) T { return x.AdaptiveMaxPool(h, w) },
		} {
			torchtest.Compare(t, channelsFirst(fmt.Sprintf(code, h, w)), f, images)
		}
	}
	torchtest.Compare(t, channelsFirst("F.adaptive_avg_pool1d(x, 4)"), func(x T) T { return x.AdaptiveAvgPool(4) }, images.At(0).As(tensor.Float64))
	torchtest.Compare(t, channelsFirst("F.adaptive_max_pool1d(x, 4)"), func(x T) T { return x.AdaptiveMaxPool(4) }, images.At(0))
	torchtest.Compare(t, channelsFirst("F.adaptive_max_pool2d(x, 3)"), func(x T) T { return x.AdaptiveMaxPool(3) }, tensor.Ones(1, 5, 4, 1))
}
