// This program uses every generic that Go 1.27 added to the standard library.
package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

type (
	celsius float64
	text    string
	reading struct {
		Place string  `json:"place"`
		Heat  celsius `json:"heat"`
		Wet   bool    `json:"wet,omitzero"`
	}
)

func (c celsius) String() string { return fmt.Sprint(float64(c), "C") }

func sameHash[T any](hasher maphash.Hasher[T], a, b T) bool {
	var first, second maphash.Hash
	second.SetSeed(first.Seed())
	hasher.Hash(&first, a)
	hasher.Hash(&second, b)
	return first.Sum64() == second.Sum64()
}

func main() {
	r := rand.New(rand.NewPCG(1, 2))
	draw := r.N[int8]
	fmt.Println(r.N(100), r.N(time.Hour), r.N[uint64](1<<63+5), draw(9), (*rand.Rand).N[int](r, 1000))

	hasher := maphash.ComparableHasher[reading]{}
	fmt.Println(hasher.Equal(reading{}, reading{}), sameHash(hasher, reading{Place: "a"}, reading{Place: "a"}), sameHash(hasher, reading{}, reading{Wet: true}))

	quoted, err := jsontext.AppendQuote(nil, text("a\"b"))
	fmt.Println(string(quoted), err)
	plain, err := jsontext.AppendUnquote([]byte(">"), quoted)
	fmt.Println(string(plain), err)
	formatted, err := jsontext.AppendFormat(nil, `{"a":[1, 2]}`, jsontext.WithIndent(" "))
	fmt.Println(string(formatted), err)

	options := json.JoinOptions(json.Deterministic(true), jsontext.WithIndent("\t"))
	fmt.Println(json.GetOption(options, json.Deterministic))
	fmt.Println(json.GetOption(options, jsontext.WithIndent))
	fmt.Println(json.GetOption(options, json.StringifyNumbers))

	marshalers := json.JoinMarshalers(
		json.MarshalFunc(func(s fmt.Stringer) ([]byte, error) { return jsontext.AppendQuote(nil, s.String()) }),
		json.MarshalToFunc(func(enc *jsontext.Encoder, wet bool) error { return enc.WriteToken(jsontext.String("yes")) }),
	)
	data, err := json.Marshal([]reading{{"Oslo", -3.5, true}, {"Lima", 19, false}}, json.WithMarshalers(marshalers))
	fmt.Println(string(data), err)

	errUnit := errors.New("no unit")
	unmarshalers := json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(data []byte, c *celsius) error {
			number, ok := strings.CutSuffix(strings.Trim(string(data), `"`), "C")
			if !ok {
				return errUnit
			}
			value, err := strconv.ParseFloat(number, 64)
			*c = celsius(value)
			return err
		}),
		json.UnmarshalFromFunc(func(dec *jsontext.Decoder, wet *bool) error {
			token, err := dec.ReadToken()
			*wet = token.String() == "yes"
			return err
		}),
	))
	var back []reading
	fmt.Println(json.Unmarshal(data, &back, unmarshalers), back)
	fmt.Println(errors.Is(json.Unmarshal([]byte(`[{"heat":1}]`), &back, unmarshalers), errUnit))
}
