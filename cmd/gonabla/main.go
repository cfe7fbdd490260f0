// Gonabla runs Go cells with tensors and gradients: in Jupyter, at a prompt, or
// from a file. Run gonabla --help for its commands.
package main

import "github.com/gonabla/gonabla/cmd/internal/command"

func main() { command.Main() }
