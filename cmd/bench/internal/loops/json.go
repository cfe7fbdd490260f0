package loops

import (
	"strconv"
	"strings"
)

type parser struct {
	text   string
	offset int
}

func (p *parser) peek() byte {
	for p.text[p.offset] == ' ' {
		p.offset++
	}
	return p.text[p.offset]
}

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.offset++
	return true
}

func (p *parser) value() any {
	switch {
	case p.accept('{'):
		object := map[string]any{}
		for !p.accept('}') {
			key := p.value().(string)
			p.accept(':')
			object[key] = p.value()
			p.accept(',')
		}
		return object
	case p.accept('['):
		var list []any
		for !p.accept(']') {
			list = append(list, p.value())
			p.accept(',')
		}
		return list
	case p.accept('"'):
		start := p.offset
		p.offset += strings.IndexByte(p.text[start:], '"') + 1
		return p.text[start : p.offset-1]
	}
	start := p.offset
	for c := p.text[p.offset]; '0' <= c && c <= '9' || c == '.'; c = p.text[p.offset] {
		p.offset++
	}
	number, _ := strconv.ParseFloat(p.text[start:p.offset], 64)
	return number
}

// JSON parses a document by recursive descent.
func JSON() int {
	const record = `{"name": "a sample", "scores": [1.5, 20, 300.25], "owner": {"id": 12345, "tags": ["x", "y"]}}, `
	p, total := parser{text: "[" + strings.Repeat(record, 5000) + "]"}, 0.0
	for _, item := range p.value().([]any) {
		for _, score := range item.(map[string]any)["scores"].([]any) {
			total += score.(float64)
		}
	}
	return int(total)
}
