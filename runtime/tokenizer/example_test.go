package tokenizer_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/tokenizer"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A published model's tokenizer comes from a URI such as hf://google-bert/bert-base-uncased. This one is tiny.
func Example() {
	_ = vfs.MkdirAll("mem://tiny")
	_ = vfs.WriteFile("mem://tiny/config.json", []byte(`{"model_type": "bert"}`))
	_ = vfs.WriteFile("mem://tiny/vocab.txt", []byte("[PAD]\n[UNK]\n[CLS]\n[SEP]\ngopher\n##s\ndig\n"))

	tok, err := tokenizer.Load("mem://tiny")
	if err != nil {
		fmt.Println(err)
		return
	}
	ids := tok.Encode("Gophers dig")
	fmt.Printf("%v %q %q\n", ids, tok.Tokens(ids), tok.DecodePlain(ids))
	fmt.Println(tok.Batch([]string{"Gophers dig", "dig"}).IDs.Ints())
	// Output:
	// [2 4 5 6 3] ["[CLS]" " gopher" "s" " dig" " [SEP]"] "gophers dig"
	// [2 4 5 6 3 2 6 3 0 0]
}
