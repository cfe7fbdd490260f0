package jinja

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// The parser turns statements and expressions straight into closures.
type parser struct {
	rest   string // what scan has not read
	tokens []token
	line   int
	// depth counts the blocks around the parser, and inLoop allows break and continue.
	depth  int
	inLoop bool
}

type (
	statement  func(*frame) flow
	expression func(*frame) any
)

// A flow says how a statement ended.
type flow int

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

func (p *parser) next() token {
	t := p.tokens[0]
	if p.line = t.line; t.kind != endOfSource {
		p.tokens = p.tokens[1:]
	}
	return t
}

// sees reports whether the next token is one of some symbols or keywords.
func (p *parser) sees(texts ...string) bool {
	t := p.tokens[0]
	return (t.kind == symbolToken || t.kind == nameToken) && slices.Contains(texts, t.text)
}

// seesNameAnd reports whether the next two tokens are a name and a symbol or keyword.
func (p *parser) seesNameAnd(text string) bool {
	return p.tokens[0].kind == nameToken && p.tokens[1].kind != textToken && p.tokens[1].text == text
}

func (p *parser) accept(text string) bool {
	seen := p.sees(text)
	if seen {
		p.next()
	}
	return seen
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		invalid("expected %s, and found %.30s", text, p.next().text)
	}
}

func (p *parser) name() string {
	t := p.next()
	if t.kind != nameToken {
		invalid("expected a name, and found %.30s", t.text)
	}
	return t.text
}

// block reads statements up to a tag with one of the names or, if there are none, to the end.
func (p *parser) block(enders ...string) (body statement, ender string) {
	if p.depth++; p.depth > maxDepth {
		fail(status.ResourceExhausted, "blocks are nested over %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	var statements []statement
	var lines []int
	body = func(f *frame) flow {
		for i, run := range statements {
			f.line = lines[i]
			f.spend(stepCost)
			if how := run(f); how != proceed {
				return how
			}
		}
		return proceed
	}
	for {
		var s statement
		t := p.next()
		switch {
		case t.kind == endOfSource && len(enders) > 0:
			invalid("%s is missing", enders[len(enders)-1])
		case t.kind == endOfSource:
			return body, ""
		case t.kind == textToken:
			s = output(constant(t.text))
		case t.text == "{{":
			s = output(p.tuple(p.expression))
			p.expect("}}")
		case p.sees(enders...):
			return body, p.name()
		default:
			s = p.tag(p.name())
			p.expect("%}")
		}
		statements, lines = append(statements, s), append(lines, t.line)
	}
}

// body ends the tag that opens a block, and reads the block.
func (p *parser) body(inLoop bool, enders ...string) (statement, string) {
	p.accept(":")
	p.expect("%}")
	defer func(outer bool) { p.inLoop = outer }(p.inLoop)
	p.inLoop = inLoop
	return p.block(enders...)
}

func simple(run func(*frame)) statement {
	return func(f *frame) flow {
		run(f)
		return proceed
	}
}

func output(e expression) statement { return simple(func(f *frame) { f.write(f.str(e(f))) }) }

// captured reads a block as the expression for its text.
func (p *parser) captured(ender string) expression {
	body, _ := p.body(false, ender)
	return func(f *frame) any { return f.capture(func() { body(f.child()) }) }
}

// tag reads a statement, but for its last "%}".
func (p *parser) tag(name string) statement {
	switch name {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "macro":
		return p.macroTag()
	case "generation": // transformers' mark around what the assistant says
		return output(p.captured("endgeneration"))
	case "break", "continue":
		if !p.inLoop {
			invalid("%s is outside a loop", name)
		}
		how := map[string]flow{"break": breakLoop, "continue": continueLoop}[name]
		return func(*frame) flow { return how }
	}
	if strings.HasPrefix(name, "end") || name == "else" || name == "elif" {
		invalid("%s is out of place", name)
	}
	unsupported("the tag %s", name)
	return nil
}

func (p *parser) ifTag() statement {
	var conditions []expression
	var bodies []statement
	for ender := "elif"; ender != "endif"; {
		condition, enders := constant(true), []string{"endif"}
		if ender == "elif" {
			condition, enders = p.tuple(p.or), []string{"elif", "else", "endif"}
		}
		var body statement
		body, ender = p.body(p.inLoop, enders...)
		conditions, bodies = append(conditions, condition), append(bodies, body)
	}
	return func(f *frame) flow {
		for i, condition := range conditions {
			if truth(condition(f)) {
				return bodies[i](f)
			}
		}
		return proceed
	}
}

// target reads the names that a for or a set assigns to.
func (p *parser) target() func(f *frame, v any) {
	bracketed := p.accept("(")
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	if bracketed {
		p.expect(")")
	}
	return func(f *frame, v any) {
		values := []any{v}
		if len(names) > 1 {
			if values = f.items(v); len(values) != len(names) {
				invalid("cannot unpack %d values into %d names", len(values), len(names))
			}
		}
		for i, name := range names {
			f.set(name, values[i])
		}
	}
}

func (p *parser) forTag() statement {
	assign := p.target()
	p.expect("in")
	source := p.tuple(p.or)
	var keep expression
	if p.accept("if") {
		keep = p.expression()
	}
	if p.sees("recursive") {
		unsupported("a recursive loop")
	}
	body, ender := p.body(true, "else", "endfor")
	var otherwise statement
	if ender == "else" {
		otherwise, _ = p.body(p.inLoop, "endfor")
	}
	return func(f *frame) flow {
		state := &loop{rest: f.items(source(f)), keep: func(item any) bool {
			if keep == nil {
				return true
			}
			turn := f.child()
			assign(turn, item)
			return truth(keep(turn))
		}}
		f.nest()
		defer f.unnest()
		completed := false // in Jinja, else runs unless some turn reached the end of the body
		for ; state.has(state.index); state.index++ {
			turn := f.child()
			turn.set("loop", state)
			assign(turn, state.kept[state.index])
			how := body(turn)
			if completed = completed || how == proceed; how == breakLoop {
				break
			}
		}
		if !completed && otherwise != nil {
			return otherwise(f.child())
		}
		return proceed
	}
}

// A loop is the variable "loop". It tests an item only when that is needed, since the body may change what the test reads.
type loop struct {
	kept, rest []any
	keep       func(any) bool
	index      int
}

func (l *loop) has(i int) bool {
	for len(l.kept) <= i && len(l.rest) > 0 {
		item := l.rest[0]
		if l.rest = l.rest[1:]; l.keep(item) {
			l.kept = append(l.kept, item)
		}
	}
	return 0 <= i && i < len(l.kept)
}

func (l *loop) attribute(name string) any {
	length := func() int {
		l.has(len(l.kept) + len(l.rest))
		return len(l.kept)
	}
	switch name {
	case "index":
		return l.index + 1
	case "index0":
		return l.index
	case "first":
		return l.index == 0
	case "last":
		return !l.has(l.index + 1)
	case "length":
		return length()
	case "revindex":
		return length() - l.index
	case "revindex0":
		return length() - l.index - 1
	case "previtem", "nextitem":
		if i := l.index + map[string]int{"previtem": -1, "nextitem": 1}[name]; l.has(i) {
			return l.kept[i]
		}
	case "depth", "depth0", "cycle", "changed":
		unsupported("loop.%s", name)
	}
	return undefined{name}
}

func (p *parser) setTag() statement {
	var assign func(f *frame, v any)
	if p.seesNameAnd(".") {
		owner := p.name()
		p.next()
		field := p.name()
		assign = func(f *frame, v any) {
			space, ok := f.get(owner).(namespace)
			if !ok {
				invalid("%s is not a namespace", owner)
			}
			space.set(field, v)
		}
	} else {
		assign = p.target()
	}
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		var text expression
		value = p.filters(func(f *frame) any { return text(f) })
		text = p.captured("endset")
	}
	return simple(func(f *frame) { assign(f, value(f)) })
}

func (p *parser) macroTag() statement {
	name := p.name()
	var parameters []string
	var defaults []expression
	p.expect("(")
	p.commaList(")", func() {
		parameter := p.name()
		otherwise := constant(undefined{parameter})
		if p.accept("=") {
			otherwise = p.expression()
		}
		parameters, defaults = append(parameters, parameter), append(defaults, otherwise)
	})
	body, _ := p.body(false, "endmacro")
	return simple(func(home *frame) {
		home.set(name, function(func(c call) any {
			inner := home.child()
			for i, v := range c.bind(parameters...) {
				if v == (absent{}) {
					v = defaults[i](inner)
				}
				inner.set(parameters[i], v)
			}
			c.nest()
			defer c.unnest()
			return c.capture(func() { body(inner) })
		}))
	})
}
