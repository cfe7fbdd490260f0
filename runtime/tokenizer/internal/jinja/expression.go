package jinja

import "slices"

// Expressions, from the loosest binding to the tightest.

func constant(v any) expression { return func(*frame) any { return v } }

func evaluate(f *frame, expressions []expression) []any {
	f.spendEach(len(expressions)+1, stepCost)
	values := make([]any, len(expressions))
	for i, e := range expressions {
		values[i] = e(f)
	}
	return values
}

// commaList reads items up to a closing bracket.
func (p *parser) commaList(closer string, item func()) {
	for !p.accept(closer) {
		if item(); !p.sees(closer) {
			p.expect(",")
		}
	}
}

// tuple reads one item, or several with commas.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.sees(",") {
		return items[0]
	}
	for p.accept(",") && !p.sees(")", "}}", "%}") {
		items = append(items, item())
	}
	return func(f *frame) any { return tuple(evaluate(f, items)) }
}

func (p *parser) expression() expression {
	e := p.or()
	for p.accept("if") {
		then, condition, otherwise := e, p.or(), constant(undefined{"the value of an if with no else"})
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = func(f *frame) any {
			if truth(condition(f)) {
				return then(f)
			}
			return otherwise(f)
		}
	}
	return e
}

func (p *parser) or() expression {
	return p.logical("or", func() expression { return p.logical("and", p.not) })
}

func (p *parser) logical(op string, operand func() expression) expression {
	e := operand()
	for p.accept(op) {
		left, right := e, operand()
		e = func(f *frame) any {
			f.spend(stepCost)
			if v := left(f); truth(v) == (op == "or") {
				return v
			}
			return right(f)
		}
	}
	return e
}

func (p *parser) not() expression {
	if p.accept("not") {
		e := p.not()
		return func(f *frame) any {
			f.spend(stepCost)
			return !truth(e(f))
		}
	}
	return p.comparison()
}

func (p *parser) comparison() expression {
	first := p.binary(0)
	var ops []string
	var operands []expression
	for p.sees("==", "!=", "<", "<=", ">", ">=", "in") || p.sees("not") && p.seesNameAnd("in") {
		op := p.next().text
		if op == "not" {
			op += " " + p.next().text
		}
		ops, operands = append(ops, op), append(operands, p.binary(0))
	}
	if ops == nil {
		return first
	}
	return func(f *frame) any {
		left := first(f)
		for i, op := range ops {
			right := operands[i](f)
			if !f.relate(op, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

var binaryLevels = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) binary(level int) expression {
	if level == len(binaryLevels) {
		return p.filters(p.unary())
	}
	e := p.binary(level + 1)
	for p.sees(binaryLevels[level]...) {
		op := p.next().text
		left, right := e, p.binary(level+1)
		e = func(f *frame) any { return f.arithmetic(op, left(f), right(f)) }
	}
	return e
}

func (p *parser) unary() expression {
	if p.sees("-", "+") {
		sign := map[string]int{"-": -1, "+": 1}[p.next().text]
		e := p.unary()
		return func(f *frame) any { return f.numeric("*", sign, e(f)) }
	}
	e := p.primary()
	for {
		switch owner := e; {
		case p.accept("."):
			if p.tokens[0].kind == literalToken {
				key := p.next().value
				if _, ok := key.(int); !ok {
					unsupported("the attribute %v", key)
				}
				e = func(f *frame) any { return f.index(owner(f), key) }
			} else {
				name := p.name()
				e = func(f *frame) any { return f.attribute(owner(f), name) }
			}
		case p.accept("["):
			e = p.subscript(owner)
		case p.sees("("):
			arguments := p.arguments()
			e = func(f *frame) any {
				callee := defined(owner(f))
				run, ok := callee.(function)
				if !ok {
					invalid("cannot call %s", kindOf(callee))
				}
				return run(arguments(f))
			}
		default:
			return e
		}
	}
}

func (p *parser) subscript(owner expression) expression {
	bounds := []expression{constant(nil), constant(nil), constant(nil)}
	i := 0
	for ; ; i++ {
		if !p.sees(":", "]") {
			bounds[i] = p.expression()
		}
		if i == 2 || !p.accept(":") {
			break
		}
	}
	if p.expect("]"); i == 0 {
		return func(f *frame) any { return f.index(owner(f), bounds[0](f)) }
	}
	return func(f *frame) any { return f.slice(owner(f), evaluate(f, bounds)) }
}

var keywords = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	var items []expression
	switch t := p.next(); {
	case t.kind == nameToken:
		if v, ok := keywords[t.text]; ok {
			return constant(v)
		}
		if t.text == "varargs" || t.text == "kwargs" || t.text == "caller" {
			unsupported("a macro's %s", t.text)
		}
		return func(f *frame) any { return f.get(t.text) }
	case t.kind == literalToken:
		for is[string](t.value) && is[string](p.tokens[0].value) { // strings side by side are one
			t.value = t.value.(string) + p.next().value.(string)
		}
		return constant(t.value)
	case t.text == "(":
		if p.accept(")") {
			return constant(tuple{})
		}
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case t.text == "[":
		p.commaList("]", func() { items = append(items, p.expression()) })
		return func(f *frame) any { return list(evaluate(f, items)) }
	case t.text == "{":
		p.commaList("}", func() {
			items = append(items, p.expression())
			p.expect(":")
			items = append(items, p.expression())
		})
		return func(f *frame) any {
			d := f.newDict(len(items) / 2)
			for values := evaluate(f, items); len(values) > 0; values = values[2:] {
				d.set(values[0], values[1])
			}
			return d
		}
	default:
		invalid("expected a value, and found %.30s", t.text)
		return nil
	}
}

// arguments reads those in brackets, if there are any.
func (p *parser) arguments() func(*frame) call {
	var positional, named []expression
	var names []string
	var spread expression
	if p.accept("(") {
		p.commaList(")", func() {
			switch {
			case spread == nil && p.accept("**"):
				spread = p.expression()
			case p.seesNameAnd("="):
				names = append(names, p.name())
				p.next()
				named = append(named, p.expression())
			default:
				positional = append(positional, p.expression())
			}
		})
	}
	return func(f *frame) call {
		c := call{f.machine, evaluate(f, positional), slices.Clip(names), evaluate(f, named)}
		if spread != nil {
			for _, pair := range f.pairsOf(spread(f)) {
				c.names, c.named = append(c.names, text(pair.(tuple)[0])), append(c.named, pair.(tuple)[1])
			}
		}
		return c
	}
}

// filters reads the filters and tests after a value. An unknown one is an error only if it is reached.
func (p *parser) filters(e expression) expression {
	for {
		switch subject := e; {
		case p.accept("|"):
			name, arguments := p.name(), p.arguments()
			e = func(f *frame) any {
				v := subject(f)
				return arguments(f).filter(name, v)
			}
		case p.accept("is"):
			negated, name := p.accept("not"), p.name()
			var arguments func(*frame) call
			if kind := p.tokens[0].kind; kind == literalToken || kind == nameToken && !p.sees("else", "or", "and") || p.sees("[", "{") {
				operand := p.unary()
				arguments = func(f *frame) call { return call{machine: f.machine, positional: []any{operand(f)}} }
			} else {
				arguments = p.arguments()
			}
			e = func(f *frame) any {
				v := subject(f)
				return arguments(f).test(name, v) != negated
			}
		default:
			return e
		}
	}
}
