package notebook

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

var (
	// A formula has no space inside its dollars and no digit after them, which
	// tells it from "$5 or $10".
	formulaPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(\$\$[^$]+\$\$)|(\$[^$\s](?:[^$]*[^$\s\\])?\$)(?:\D|$))`)
	})
	texToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\[a-zA-Z]+|\\.|.`) })

	texFunctions = strings.Fields(`\sin \cos \tan \sinh \cosh \tanh \exp \log \ln \max \min \det \lim`)
	// texSymbols are pairs of a command and its character.
	texSymbols = strings.Fields(`\alpha α \beta β \gamma γ \delta δ \epsilon ϵ \varepsilon ε \zeta ζ \eta η \theta θ
		\kappa κ \lambda λ \mu μ \nu ν \xi ξ \pi π \rho ρ \sigma σ \tau τ \phi ϕ \chi χ \psi ψ \omega ω
		\Gamma Γ \Delta Δ \Theta Θ \Lambda Λ \Pi Π \Sigma Σ \Phi Φ \Psi Ψ \Omega Ω
		\nabla ∇ \partial ∂ \infty ∞ \sum ∑ \prod ∏ \int ∫ \cdot · \times × \pm ± \le ≤ \leq ≤ \ge ≥ \geq ≥
		\ne ≠ \neq ≠ \approx ≈ \sim ∼ \in ∈ \to → \leftarrow ← \ldots … \dots … \top ⊤ \| ‖ \{ { \} } - − ' ′`)
)

var formulaKind = ast.NewNodeKind("Formula")

// A formula is LaTeX between dollars, on one line.
type formula struct {
	ast.BaseInline
	source string // with its dollars
}

// Kind implements ast.Node.
func (*formula) Kind() ast.NodeKind { return formulaKind }

// Dump implements ast.Node.
func (f *formula) Dump(source []byte, level int) { ast.DumpHelper(f, source, level, nil, nil) }

type formulaParser struct{}

// Trigger implements parser.InlineParser.
func (formulaParser) Trigger() []byte { return []byte{'$'} }

// Parse implements parser.InlineParser.
func (formulaParser) Parse(_ ast.Node, reader text.Reader, _ parser.Context) ast.Node {
	line, _ := reader.PeekLine()
	match := formulaPattern().FindSubmatch(line)
	if match == nil {
		return nil
	}
	source := string(match[1]) + string(match[2])
	reader.Advance(len(source))
	return &formula{source: source}
}

// html sets a formula that needs only symbols, subscripts and superscripts. Any
// other stays as it was written, since a page without scripts cannot lay it out.
func (f *formula) html() string {
	tokens := texToken().FindAllString(strings.Trim(f.source, "$"), -1)
	if markup, rest, ok := typesetGroup(tokens); ok && len(rest) == 0 {
		return `<span class="math">` + markup + "</span>"
	}
	return "<code>" + html.EscapeString(f.source) + "</code>"
}

// typesetGroup sets tokens up to a closing brace or their end.
func typesetGroup(tokens []string) (markup string, rest []string, ok bool) {
	var out strings.Builder
	for len(tokens) > 0 && tokens[0] != "}" {
		if markup, tokens, ok = typesetAtom(tokens); !ok {
			return "", nil, false
		}
		out.WriteString(markup)
	}
	return out.String(), tokens, true
}

// typesetAtom sets one symbol, group or script.
func typesetAtom(tokens []string) (markup string, rest []string, ok bool) {
	if len(tokens) == 0 {
		return "", nil, false
	}
	token, rest := tokens[0], tokens[1:]
	switch symbol := slices.Index(texSymbols, token); {
	case token == "{":
		if markup, rest, ok = typesetGroup(rest); !ok || len(rest) == 0 {
			return "", nil, false
		}
		return markup, rest[1:], true
	case token == "^", token == "_":
		tag := map[string]string{"^": "sup", "_": "sub"}[token]
		for len(rest) > 0 && rest[0] == " " {
			rest = rest[1:]
		}
		markup, rest, ok = typesetAtom(rest)
		return "<" + tag + ">" + markup + "</" + tag + ">", rest, ok
	case symbol >= 0 && symbol%2 == 0:
		return texSymbols[symbol+1], rest, true
	case slices.Contains(texFunctions, token):
		return token[1:], rest, true
	case token[0] == '\\', token == "}":
		return "", nil, false
	case unicode.IsLetter([]rune(token)[0]):
		return "<i>" + token + "</i>", rest, true
	}
	return html.EscapeString(token), rest, true
}
