package pipeline

import (
	"errors"
	"fmt"
)

// A Template is what a post-processor does: it lists the texts and the special tokens in their order.
type Template []Part

// A Part is some special tokens, or else a text.
type Part struct {
	Special []int
	// Text is 1 for the first text, 2 for the second, and 0 for special tokens.
	Text int
	// Type is the token type id of all its tokens.
	Type int
}

// Extra returns how many special tokens the template adds.
func (t Template) Extra() (n int) {
	for _, part := range t {
		n += len(part.Special)
	}
	return n
}

// Apply returns the ids of the texts with the special tokens, and the type of each.
func (t Template) Apply(texts ...[]int) (ids, types []int) {
	size := t.Extra()
	for _, text := range texts {
		size += len(text)
	}
	ids, types = make([]int, 0, size), make([]int, 0, size)
	for _, part := range t {
		if ids = append(ids, part.Special...); part.Text > 0 {
			ids = append(ids, texts[part.Text-1]...)
		}
		for len(types) < len(ids) {
			types = append(types, part.Type)
		}
	}
	return ids, types
}

func newTemplates(s Stage) (single, pair Template, err error) {
	switch all, err := readTemplates(s); {
	case err != nil:
		return nil, nil, err
	case len(all) > 1:
		return nil, nil, unknown("a Sequence of several templates")
	case len(all) == 1:
		return all[0][0], all[0][1], nil
	}
	return Template{{Text: 1}}, Template{{Text: 1}, {Text: 2, Type: 1}}, nil
}

// readTemplates returns the template for one text and that for two, of each post-processor that adds tokens.
func readTemplates(s Stage) ([][2]Template, error) {
	switch s.Type() {
	case "Sequence":
		return sequence(s, "processors", readTemplates)
	case "ByteLevel":
		return nil, s.read(&struct{}{}, byteLevelSettings...)
	case "TemplateProcessing":
		return readTemplateProcessing(s)
	case "BertProcessing", "RobertaProcessing":
		var c struct{ Sep, Cls [2]any }
		if err := s.read(&c, "trim_offsets", "add_prefix_space"); err != nil {
			return nil, err
		}
		sepID, hasSep := c.Sep[1].(float64)
		clsID, hasCls := c.Cls[1].(float64)
		if !hasSep || !hasCls {
			return nil, errors.New("sep and cls must each be a token and its id")
		}
		sep := []int{int(sepID)}
		single := Template{{Special: []int{int(clsID)}}, {Text: 1}, {Special: sep}}
		if s.Type() == "BertProcessing" {
			return [][2]Template{{single, append(single[:3:3], Part{Text: 2, Type: 1}, Part{Special: sep, Type: 1})}}, nil
		}
		return [][2]Template{{single, append(single[:3:3], Part{Special: sep}, Part{Text: 2}, Part{Special: sep})}}, nil
	}
	if s == nil {
		return nil, nil
	}
	return nil, unknown(fmt.Sprintf("the type %q", s.Type()))
}

func readTemplateProcessing(s Stage) ([][2]Template, error) {
	type item struct {
		ID   string
		Type int `json:"type_id"`
	}
	type list []struct{ SpecialToken, Sequence item }
	var c struct {
		Single, Pair list
		Special      map[string]struct {
			ID     string
			IDs    []int
			Tokens []string
		} `json:"special_tokens"`
	}
	if err := s.read(&c); err != nil {
		return nil, err
	}
	var templates [2]Template
	for i, parts := range []list{c.Single, c.Pair} {
		for _, part := range parts {
			switch special, defined := c.Special[part.SpecialToken.ID]; {
			case part.Sequence.ID == "A":
				templates[i] = append(templates[i], Part{Text: 1, Type: part.Sequence.Type})
			case part.Sequence.ID == "B" && i == 1:
				templates[i] = append(templates[i], Part{Text: 2, Type: part.Sequence.Type})
			case defined:
				templates[i] = append(templates[i], Part{Special: special.IDs, Type: part.SpecialToken.Type})
			default:
				return nil, fmt.Errorf("a template names %q, which is not defined", part.SpecialToken.ID+part.Sequence.ID)
			}
		}
		if templates[i] == nil {
			return nil, errors.New("a template is missing")
		}
	}
	return [][2]Template{templates}, nil
}
