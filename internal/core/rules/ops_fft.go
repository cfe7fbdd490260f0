package rules

func init() {
	define("FFT", shapesOnly, func(n *Node, g T) T { return apply("FFT", []T{g}, !n.Op.Bool("inverse")) })
}
