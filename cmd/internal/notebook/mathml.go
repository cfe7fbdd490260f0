package notebook

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// maxMathDepth bounds the nesting of groups.
const maxMathDepth = 100

// A texTables has what the commands of LaTeX stand for.
type texTables struct {
	token                                                 *regexp.Regexp
	letters, operators, fences, accents, spaces, matrices map[string]string
	// Functions are set upright. In a block, those with limits have their subscripts below them.
	functions, withLimits, texts []string
}

var tex = sync.OnceValue(func() *texTables {
	pairs := func(text string) map[string]string {
		table := map[string]string{}
		for pair := range slices.Chunk(strings.Fields(text), 2) {
			table[pair[0]] = pair[1]
		}
		return table
	}
	return &texTables{
		token: regexp.MustCompile(`(?s)\\[a-zA-Z]+|\\.|.`),
		letters: pairs(`\alpha α \beta β \gamma γ \delta δ \epsilon ϵ \varepsilon ε \zeta ζ \eta η \theta θ \iota ι
			\kappa κ \lambda λ \mu μ \nu ν \xi ξ \pi π \rho ρ \sigma σ \tau τ \upsilon υ \phi ϕ \varphi φ \chi χ \psi ψ \omega ω
			\Gamma Γ \Delta Δ \Theta Θ \Lambda Λ \Xi Ξ \Pi Π \Sigma Σ \Phi Φ \Psi Ψ \Omega Ω \nabla ∇ \partial ∂ \infty ∞ \ell ℓ \top ⊤`),
		operators: pairs(`\sum ∑ \prod ∏ \int ∫ \cdot ⋅ \times × \div ÷ \pm ± \le ≤ \leq ≤ \ge ≥ \geq ≥ \ll ≪ \gg ≫ \ne ≠ \neq ≠
			\approx ≈ \sim ∼ \equiv ≡ \propto ∝ \in ∈ \notin ∉ \subset ⊂ \subseteq ⊆ \cup ∪ \cap ∩ \forall ∀ \exists ∃ \mid ∣
			\to → \rightarrow → \leftarrow ← \gets ← \mapsto ↦ \Rightarrow ⇒ \implies ⟹ \iff ⟺ \circ ∘ \odot ⊙ \otimes ⊗ \oplus ⊕
			\ldots … \dots … \cdots ⋯ \vdots ⋮ \ddots ⋱ \prime ′ \% % \_ _ \& & \# # - − * ∗ ' ′`),
		fences: pairs(`( ( ) ) [ [ ] ] | | \| ‖ \{ { \} } \langle ⟨ \rangle ⟩ \lvert | \rvert | \lVert ‖ \rVert ‖
			\lfloor ⌊ \rfloor ⌋ \lceil ⌈ \rceil ⌉`),
		accents:    pairs(`\hat ˆ \widehat ˆ \bar ¯ \overline ¯ \tilde ˜ \vec → \dot ˙ \ddot ¨`),
		spaces:     pairs(`\, 0.17em \: 0.22em \; 0.28em ~ 0.33em \! 0 \quad 1em \qquad 2em`),
		matrices:   pairs(`matrix .. pmatrix () bmatrix [] vmatrix || cases {. aligned .. align .. align* ..`),
		functions:  strings.Fields(`\sin \cos \tan \sinh \cosh \tanh \arctan \exp \log \ln \max \min \arg \det \dim \lim \sup \inf \Pr`),
		withLimits: strings.Fields(`\sum \prod \max \min \lim \sup \inf`),
		texts:      strings.Fields(`\text \textrm \mathrm \operatorname`),
	}
})

// alphabets has the letter A of each font command. Unicode keeps some letters, the pairs after it, elsewhere.
var alphabets = map[string]string{`\mathbf`: "𝐀", `\boldsymbol`: "𝑨", `\mathbb`: "𝔸CℂHℍNℕPℙQℚRℝZℤ", `\mathcal`: "𝒜BℬEℰFℱHℋIℐLℒMℳRℛeℯgℊoℴ"}

// A texParser turns the common part of LaTeX's mathematics into MathML.
type texParser struct {
	*texTables
	tokens   []string
	isBlock  bool
	alphabet string
	depth    int
	failed   bool
}

func mathML(source string, isBlock bool) (markup string, ok bool) {
	p := &texParser{texTables: tex(), tokens: tex().token.FindAllString(source, -1), isBlock: isBlock}
	markup = p.row()
	return markup, !p.failed && p.peek() == ""
}

// peek returns the next token that is not a space, or "" at the end.
func (p *texParser) peek() string {
	for len(p.tokens) > 0 && strings.TrimSpace(p.tokens[0]) == "" {
		p.tokens = p.tokens[1:]
	}
	if len(p.tokens) == 0 || p.failed {
		return ""
	}
	return p.tokens[0]
}

func (p *texParser) next() string {
	token := p.peek()
	if token == "" {
		return p.fail()
	}
	p.tokens = p.tokens[1:]
	return token
}

func (p *texParser) accept(token string) bool { return p.peek() == token && p.next() != "" }

func (p *texParser) expect(token string) { p.failed = !p.accept(token) }

func (p *texParser) fail() string {
	p.failed = true
	return ""
}

func element(name, content string) string {
	tag, _, _ := strings.Cut(name, " ")
	return "<" + name + ">" + content + "</" + tag + ">"
}

func endsRow(token string) bool {
	return slices.Contains([]string{"", "}", "&", `\\`, `\right`, `\end`}, token)
}

// row sets terms, each with its scripts, up to the end of their group or of a table's cell, or up to one of ends.
func (p *texParser) row(ends ...string) string {
	var out strings.Builder
	for token := p.peek(); !endsRow(token) && !slices.Contains(ends, token); token = p.peek() {
		term := "<mrow></mrow>"
		if token != "^" && token != "_" {
			term = p.atom(true)
		}
		var below, above string
		for {
			if below == "" && p.accept("_") {
				below = p.atom(false)
			} else if above == "" && p.accept("^") {
				above = p.atom(false)
			} else {
				break
			}
		}
		names := [...]string{"msub", "msup", "msubsup"}
		if p.isBlock && slices.Contains(p.withLimits, token) {
			names = [...]string{"munder", "mover", "munderover"}
		}
		switch {
		case below != "" && above != "":
			term = element(names[2], term+below+above)
		case below != "":
			term = element(names[0], term+below)
		case above != "":
			term = element(names[1], term+above)
		}
		if out.WriteString(term); slices.Contains(p.functions, token) && p.fences[p.peek()] == "" {
			out.WriteString(`<mspace width="0.17em"></mspace>`)
		}
	}
	return out.String()
}

// atom sets a symbol, a group, or a command with its arguments, as one element. An
// argument takes only the first digit of a number, and a term takes them all.
func (p *texParser) atom(isTerm bool) string {
	p.depth++
	defer func() { p.depth-- }()
	token := p.next()
	first, _ := utf8.DecodeRuneInString(token)
	switch {
	case p.depth > maxMathDepth, endsRow(token), token == "^", token == "_":
		return p.fail()
	case token == "{":
		defer p.expect("}")
		return element("mrow", p.row())
	case unicode.IsDigit(first):
		for isTerm && len(p.tokens) > 0 && strings.Contains("0123456789.", p.tokens[0]) {
			token += p.next()
		}
		return element("mn", token)
	case unicode.IsLetter(first):
		return element("mi", p.styled(first))
	case token == "'":
		return element(`mo lspace="0" rspace="0"`, "′")
	case p.letters[token] != "":
		if letter, _ := utf8.DecodeRuneInString(p.letters[token]); !unicode.IsLower(letter) {
			return element(`mi mathvariant="normal"`, p.letters[token])
		}
		return element("mi", p.letters[token])
	case p.operators[token] != "":
		return element("mo", html.EscapeString(p.operators[token]))
	case p.fences[token] != "":
		return element(`mo stretchy="false" lspace="0" rspace="0"`, p.fences[token])
	case p.spaces[token] != "":
		return element(`mspace width="`+p.spaces[token]+`"`, "")
	case token == `\ `:
		return element(`mspace width="0.33em"`, "")
	case first != '\\':
		return element("mo", html.EscapeString(token))
	}
	return p.command(token)
}

func (p *texParser) command(name string) string {
	switch {
	case slices.Contains(p.functions, name):
		return element("mi", name[1:])
	case slices.Contains(p.texts, name):
		return element("mtext", html.EscapeString(strings.ReplaceAll(p.words(), " ", "\u00a0")))
	case p.accents[name] != "":
		return element(`mover accent="true"`, p.atom(false)+element(`mo stretchy="false"`, p.accents[name]))
	case alphabets[name] != "":
		defer func(outer string) { p.alphabet = outer }(p.alphabet)
		p.alphabet = alphabets[name]
		return p.atom(false)
	case name == `\frac`, name == `\dfrac`, name == `\tfrac`:
		return element("mfrac", p.atom(false)+p.atom(false))
	case name == `\sqrt` && p.accept("["):
		degree := element("mrow", p.row("]"))
		p.expect("]")
		return element("mroot", p.atom(false)+degree)
	case name == `\sqrt`:
		return element("msqrt", p.atom(false))
	case name == `\left`:
		inside := p.fence(p.next()) + p.row()
		p.expect(`\right`)
		return element("mrow", inside+p.fence(p.next()))
	case name == `\begin`:
		return p.table()
	}
	return p.fail()
}

// fence sets a bracket that grows with what it holds.
func (p *texParser) fence(token string) string {
	if token == "." {
		return ""
	}
	if token == "{" { // from the table of matrices
		token = `\{`
	}
	p.failed = p.failed || p.fences[token] == ""
	return element("mo", p.fences[token])
}

// words returns an argument that is plain text.
func (p *texParser) words() string {
	p.expect("{")
	end := slices.Index(p.tokens, "}")
	if end < 0 {
		return p.fail()
	}
	text := strings.NewReplacer(`\_`, "_", `\%`, "%", `\ `, " ").Replace(strings.Join(p.tokens[:end], ""))
	p.tokens, p.failed = p.tokens[end+1:], p.failed || strings.ContainsAny(text, `\{`)
	return text
}

func (p *texParser) table() string {
	kind := p.words()
	sides := p.matrices[kind]
	if sides == "" {
		return p.fail()
	}
	var rows, cells strings.Builder
	for more := true; more; {
		cells.WriteString(element("mtd", p.row()))
		if !p.accept("&") {
			rows.WriteString(element("mtr", cells.String()))
			cells.Reset()
			more = p.accept(`\\`) && p.peek() != `\end`
		}
	}
	p.expect(`\end`)
	p.failed = p.words() != kind || p.failed
	table := element(`mtable class="`+strings.TrimSuffix(kind, "*")+`"`, rows.String())
	return element("mrow", p.fence(sides[:1])+table+p.fence(sides[1:]))
}

// styled returns a letter in the present alphabet.
func (p *texParser) styled(letter rune) string {
	runes := []rune(p.alphabet)
	switch i := slices.Index(runes, letter); {
	case len(runes) == 0 || letter > 'z':
	case i > 0:
		letter = runes[i+1]
	case letter >= 'a':
		letter += runes[0] + 26 - 'a'
	default:
		letter += runes[0] - 'A'
	}
	return string(letter)
}
