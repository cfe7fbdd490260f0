package notebook

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gonabla/gonabla/internal/display"
)

func TestBadNotebooksAreExplained(t *testing.T) {
	for data, want := range map[string]string{
		"":                                 "the file is empty",
		"\xff\xfe{\x00":                    "not UTF-8",
		"{\n\"cells\": [\n<<<<<<< HEAD\n":  "invalid JSON on line 3",
		`{"nbformat": 4, "cells": []} x`:   "invalid JSON on line 1",
		`[1]`:                              "holds a JSON array",
		`{}`:                               `no "nbformat"`,
		`{"nbformat": 3}`:                  "has format 3",
		`{"nbformat": 4}`:                  `no "cells"`,
		`{"nbformat": 4, "cells": [null]}`: "cell 1",
		`{"nbformat": 4, "cells": [{"cell_type": "code", "source": 1}]}`:                   `unexpected 1 in "cells.source"`,
		`{"nbformat": 4, "cells": [], "metadata": {"kernelspec": {"language": "python"}}}`: "is in python",
	} {
		if _, err := parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", data, err, want)
		}
	}
}

func mustParse(t *testing.T, data string) *Notebook {
	t.Helper()
	n, err := parse([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestSavingKeepsMetadataAndReplacesOutputs(t *testing.T) {
	n := mustParse(t, "\ufeff"+`{"nbformat": 4, "nbformat_minor": 5, "metadata": {"seed": 12345678901234567891}, "cells": [
		{"cell_type": "code", "id": "a", "metadata": {"tags": ["x", {}]}, "source": ["a <\n", "b"], "outputs": [{"text": "stale"}]},
		{"cell_type": "code", "source": "c", "execution_count": 9}]}`)
	if cell := n.Cells[0]; cell.Source != "a <\nb" || !cell.HasTag("x") || cell.HasTag("y") {
		t.Errorf("read %+v", cell)
	}
	var r Recorder
	r.Begin(n.Cells[0])
	r.Stream("stdout", "one\nt")
	r.Stream("stdout", "wo\n")
	r.Show("id", display.Bundle{display.Text: "first"})
	r.Update("id", display.Bundle{display.Text: "last"})
	r.Stop()
	r.Stream("stdout", "late")
	data, err := n.JSON()
	if err != nil || !json.Valid(data) {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(string(data)), "")
	for _, want := range []string{
		`"seed":12345678901234567891`, `"source":["a<\n","b"]`, `"execution_count":null,"id":"gonabla-2"`,
		`"outputs":[{"name":"stdout","output_type":"stream","text":["one\n","two\n"]},{"data":{"text/plain":["last"]},"metadata":{},"output_type":"display_data"}]`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestASkippedCellKeepsItsOutputs(t *testing.T) {
	const outputs = `[{"name":"stdout","output_type":"stream","text":["took\n","hours"]},` +
		`{"data":{"application/json":{"n":12345678901234567891},"text/html":"<script>","text/plain":["table"]},"metadata":{"x":1},"output_type":"display_data"},` +
		`{"data":{"image/png":"QUJD"},"metadata":{},"output_type":"display_data"},{"name":"\"><script>","output_type":"stream","text":""}]`
	n := mustParse(t, `{"nbformat": 4, "cells": [
		{"cell_type": "code", "metadata": {"tags": ["skip-execution"]}, "source": "train()", "execution_count": 7, "outputs": `+outputs+`},
		{"cell_type": "code", "metadata": {"tags": ["skip-execution"]}, "source": "never()", "outputs": null}]}`)
	data, err := n.JSON()
	if err != nil {
		t.Fatal(err)
	}
	page, err := n.HTML("name", nil)
	if err != nil || strings.Contains(string(page), "<script") {
		t.Errorf("the page has a script, or failed: %v", err)
	}
	for got, wants := range map[string][]string{
		strings.Join(strings.Fields(string(data)), ""): {`"execution_count":7`, `"outputs":` + outputs, `"outputs":[]`, `"pygments_lexer":"go"`},
		string(page): {"[7]", "took\nhours", "\ntable</pre>", "data:image/png;base64,QUJD"},
	} {
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in %s", want, got)
			}
		}
	}
}

func TestHTML(t *testing.T) {
	n := mustParse(t, `{"nbformat": 4, "cells": [
		{"cell_type": "markdown", "attachments": {"a b.png": {"image/png": "QUJD"}}, "source":
			"# A *&* B\n<script>one</script>\n\nx <script> [l](javascript:f) ![](attachment:a%20b.png) ![](./pic.png)\n\n|a|\n|-|\n|b|\n\n~~~go\nfunc\n~~~"},
		{"cell_type": "raw", "source": "<script>"},
		{"cell_type": "code", "source": "\"<script>\""}]}`)
	var r Recorder
	r.Begin(n.Cells[2])
	r.Stream("stdout", "10%\r99%\r\n<script>")
	r.Show("", display.Bundle{display.Text: `"><script>`, display.SVG: "<svg/>"})
	r.Result(display.Bundle{display.Text: "plain", display.HTML: "<b>rich</b>"})
	r.Error("Panic", "m", []string{"\x1b[1;31m<script>\x1b[0m\x1b[K rest"})
	data, err := n.HTML("name", fstest.MapFS{"pic.png": {Data: []byte("DEF")}})
	if err != nil {
		t.Fatal(err)
	}
	_, got, _ := strings.Cut(string(data), "<title>")
	for _, want := range []string{
		"A &amp; B</title>", "&lt;script&gt;one&lt;/script&gt;", "data:image/png;base64,QUJD", "data:image/png;base64,REVG",
		"<td>b</td>", `<span class="keyword">func</span>`, "\n99%\n", "data:image/svg+xml;base64,PHN2Zy8+", "<b>rich</b>",
		`<span class="bold ansi1">&lt;script&gt;</span> rest`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, unwanted := range []string{"<script", "javascript:", "\n10%", "\x1b"} {
		if strings.Contains(got, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
}

func TestFormulas(t *testing.T) {
	for source, want := range map[string]string{
		`$\sin x_{12}^23$.`:                   `<math><mi>sin</mi><mspace width="0.17em"></mspace><msubsup><mi>x</mi><mrow><mn>12</mn></mrow><mn>2</mn></msubsup><mn>3</mn></math>.`,
		`$\frac{*a*}{<}$`:                     `<math><mfrac><mrow><mo>∗</mo><mi>a</mi><mo>∗</mo></mrow><mrow><mo>&lt;</mo></mrow></mfrac></math>`,
		"$$\n\\sum_i\n\\sqrt\\pi\n$$":         `<math display="block"><munder><mo>∑</mo><mi>i</mi></munder><msqrt><mi>π</mi></msqrt></math>`,
		`$\mathbb R\mathbf x\text{a <b>}$`:    "<math><mi>ℝ</mi><mi>𝐱</mi><mtext>a\u00a0&lt;b&gt;</mtext></math>",
		`$\begin{pmatrix}1&2\\\end{pmatrix}$`: `<math><mrow><mo>(</mo><mtable class="pmatrix"><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable><mo>)</mo></mrow></math>`,
		`$\unheard{<b>}$ $$x`:                 `<code>$\unheard{&lt;b&gt;}$</code> $$x`,
		`$x^$ ${x$ $x}$`:                      `<code>$x^$</code> <code>${x$</code> <code>$x}$</code>`,
		`$5 or $10, $1-$2`:                    `$5 or $10, $1-$2`,
		`\$x$`:                                `$x$`,
	} {
		var p page
		if err := p.markdown(source, nil); err != nil || p.String() != "<p>"+want+"</p>\n" {
			t.Errorf("%s gave %s, %v", source, p.String(), err)
		}
	}
}

func TestMarkdownKeepsOnlyHarmlessHTML(t *testing.T) {
	for source, want := range map[string]string{
		`a<br>b <sub onclick="f()" title='"'>c</sub><!-- d -->`:          `<p>a<br>b <sub title="&#34;">c</sub></p>` + "\n",
		`<a href=" javascript:f()">a</a> <a href="https://go.dev">b</a>`: `<p><a>a</a> <a href="https://go.dev">b</a></p>` + "\n",
		`a List<T> </div><iframe src=x>`:                                 "<p>a List&lt;T&gt; &lt;iframe src=x&gt;</p>\n",
		`<table style="x"><tr><td>&lt;a`:                                 `<table><tr><td>&lt;a</td></tr></table>`,
	} {
		var p page
		if err := p.markdown(source, nil); err != nil || p.String() != want {
			t.Errorf("%s gave %s, %v", source, p.String(), err)
		}
	}
}
