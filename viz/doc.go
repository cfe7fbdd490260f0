// Package viz makes tensors, models, gradients and training visible.
//
//	viz.Line(x, x.Sin(), viz.Title("sine")) // a plot
//	viz.Watch(opt)                          // live curves, while opt trains
//
// [Line], [Scatter], [Band], [Bar], [Hist], [Box], [Pairs] and [Heatmap] plot tensors, Go slices and tables,
// and [Images] shows images. [Derivative], [Field] and
// [GradientFlow] plot gradients. [Watch] follows an optimiser while it trains, and [Progress] follows any
// loop.
//
// One value looks alike everywhere: a notebook shows pictures that suit both light and dark themes, a
// terminal shows Unicode or images, and a compiled program prints text or saves files. In a cell, a
// [Figure] needs no call to [Show]: one that is neither shown nor added to another is displayed when the
// cell ends.
//
// No values are refused: what is NaN or infinite is counted on the picture, and what is too much to draw is
// downsampled with its extremes kept. Misuse, such as shapes that do not match, panics with a
// *status.Error. No tape records a display.
package viz
