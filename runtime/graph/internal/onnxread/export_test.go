package onnxread

// MostInline lets a test have a small model written with external data.
var MostInline = &mostInline
