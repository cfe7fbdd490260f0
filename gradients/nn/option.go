package nn

import "github.com/gonabla/gonabla/gradients/internal/option"

// An Option adjusts a layer or a loss. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	noBias bool
}

// NoBias leaves out a layer's bias.
func NoBias() Option { return option.New("NoBias", func(s *settings) { s.noBias = true }) }
