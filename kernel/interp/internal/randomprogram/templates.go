package randomprogram

import (
	_ "embed"
	"regexp"
	"strings"
	"text/template"
)

// statementTemplates holds the compound statements. Its first lines explain it.
//
//go:embed statements.tmpl
var statementTemplates string

var templateNames = regexp.MustCompile(`{{define "([^"]+)"}}`).FindAllStringSubmatch(statementTemplates, -1)

var typeClasses = map[string]func(*goType) bool{
	"integer": (*goType).integer, "real": (*goType).real, "ordered": (*goType).ordered, "key": (*goType).sortKey,
	"basic": (*goType).basic, "comparable": (*goType).comparable, "plain": (*goType).plain,
	"declared": func(t *goType) bool { return t.declared },
}

func (g *generator) parseTemplates() {
	g.templates = template.Must(template.New("").Funcs(template.FuncMap{
		"type":     g.anyType,
		"typeThat": func(class string) *goType { return g.typeWhere(typeClasses[class]) },
		"value":    func(t *goType) string { return g.expr(t, 1) },
		"a":        func(name string) string { return g.expr(g.typeNamed(name), 2) },
		"small":    func() string { return "int(uint(" + g.expr(g.typeWhere((*goType).integer), 1) + ") % 4)" },
		"distinct": distinct,
		"oneOf":    func(choices ...string) string { return pick(g, choices...) },
		"name":     g.name,
		"show":     g.show,
		"body":     g.block,
		"let": func(t *goType, value string) string {
			name := g.bind(t)
			return name + " := " + value + "; " + g.show(t, name)
		},
		"inner": func() string {
			defer g.enter()()
			g.function, g.loops = &function{}, nil
			return g.block()
		},
		"loop": func() string {
			g.loops = append(g.loops[:len(g.loops):len(g.loops)], &loop{label: g.name("loop")})
			return labelMark
		},
	}).Parse(statementTemplates))
}

// labelMark stands where a loop's label goes, until it is known to be needed.
const labelMark = "\x00"

func (g *generator) fromTemplate() string {
	defer g.enter()()
	outer := len(g.loops)
	var source strings.Builder
	if err := g.templates.ExecuteTemplate(&source, pick(g, templateNames...)[1], nil); err != nil {
		panic(err)
	}
	label := ""
	if len(g.loops) > outer && g.loops[outer].used {
		label = g.loops[outer].label + ":\n"
	}
	return "{" + strings.Replace(source.String(), labelMark, label, 1) + "}"
}
