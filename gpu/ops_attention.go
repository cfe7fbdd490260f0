package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

// scoreElements bounds the scores that exist at one time, unless one query has more. blockQueries keeps a
// block to few queries, so that under a causal mask it can skip most of the masked keys.
var scoreElements, blockQueries = 1 << 25, 512

// rowMultiple is what rows of scores are padded to: 16 bytes of 16-bit floats,
// which is what tensor cores load.
const rowMultiple = 8

func init() {
	register(attend, "Attention")
	register(attendGrad, "AttentionGrad")
}

// An attention runs block by block: a cuBLAS product gives the scores q·kᵀ, one kernel takes their softmax,
// and a second product applies that to v. Scores are in float32 at least. The products' operands, called
// factors here, are in the op's own dtype.
type attention struct {
	*job
	dtype                backend.DType // of the factors
	q, k, v              cuda.Matrices
	mask                 backend.View
	heads, queries, keys int // heads are counted through the batch
	width, valueWidth    int
	lead                 int // query i sees the keys before i + lead
	most                 scoreBlock
}

// A scoreBlock is the scores of some queries of some heads, up to the last key that they see.
type scoreBlock struct{ firstHead, heads, firstQuery, queries, keys int }

func (b scoreBlock) leading() int { return ceilDiv(b.keys, rowMultiple) * rowMultiple }

func (b scoreBlock) in(room backend.View) cuda.Matrices {
	return matricesAt(room, 0, b.leading(), b.queries*b.leading(), false)
}

// ofQueries and ofKeys return the block's part of matrices with a row for each query or key.
func (b scoreBlock) ofQueries(m cuda.Matrices) cuda.Matrices {
	return m.From(b.firstHead, b.firstQuery)
}
func (b scoreBlock) ofKeys(m cuda.Matrices) cuda.Matrices { return m.From(b.firstHead, 0) }

// attention clears the results and reports false if there are no scores. The mask,
// if any, follows the required inputs.
func (j *job) attention(required int) (a attention, some bool) {
	q, v := j.In[0].Shape, j.In[2].Shape
	a = attention{
		job: j, dtype: j.productType(j.In[0].DType),
		heads: q[:2].Size(), queries: q[2], keys: v[2], width: q[3], valueWidth: v[3], lead: v[2],
	}
	if a.heads == 0 || a.queries == 0 || a.keys == 0 {
		for _, out := range j.Out {
			j.zero(out)
		}
		return a, false
	}
	in := a.factors()
	a.q, a.k, a.v = a.matrices(in[0], q, a.dtype), a.matrices(in[1], in[1].Shape, a.dtype), a.matrices(in[2], v, a.dtype)
	if a.mask.Shape = (backend.Shape{1, 1, 1, 1}); len(j.In) > required {
		a.mask = j.In[required]
	}
	if j.Op.Bool("causal") {
		a.lead = 1 + a.keys - a.queries
	}
	a.most.keys = a.keys
	rows := max(1, scoreElements/a.most.leading())
	if a.most.queries = min(a.queries, blockQueries, rows); a.most.queries < a.queries && a.most.queries > rowMultiple {
		a.most.queries -= a.most.queries % rowMultiple
	}
	a.most.heads = min(a.heads, rows/a.most.queries)
	return a, true
}

// factors returns q, k and v. If they are evenly spaced parts of one projection,
// and cuBLAS cannot read them there, one launch copies all three.
func (a *attention) factors() [3]backend.View {
	in := [3]backend.View(a.In)
	q, gap := in[0], in[1].Offset-in[0].Offset
	for i, v := range in {
		if v.Buffer != q.Buffer || v.Offset != q.Offset+i*gap || !v.Shape.Equal(q.Shape) || !slices.Equal(v.Strides, q.Strides) {
			return in
		}
	}
	if _, ok := inPlace(q); ok {
		return in
	}
	all := a.denseAs(q.Restride(slices.Concat([]int{len(in)}, q.Shape), slices.Concat([]int{gap}, q.Strides)), a.dtype)
	for i := range in {
		in[i] = backend.View{Spec: backend.Spec{DType: a.dtype, Shape: q.Shape}, Buffer: all.Buffer, Offset: all.Offset + i*q.Shape.Size()}
	}
	return in
}

// room returns memory for a block of scores, and for factors that are made of them.
func (a *attention) room() (scores, factors backend.View) {
	size := a.most.heads * a.most.queries * a.most.leading()
	if scores = a.temporary(a.dtype.Widened(), size); scores.DType == a.dtype {
		return scores, scores
	}
	return scores, a.temporary(a.dtype, size)
}

// eachBlock takes the last queries of a head first, since they see every key.
func (a *attention) eachBlock(visit func(scoreBlock)) {
	for head := 0; head < a.heads; head += a.most.heads {
		for query := (a.queries - 1) / a.most.queries * a.most.queries; query >= 0; query -= a.most.queries {
			a.poll()
			queries := min(a.most.queries, a.queries-query)
			visit(scoreBlock{head, min(a.most.heads, a.heads-head), query, queries, min(a.keys, max(1, query+queries-1+a.lead))})
		}
	}
}

// compare puts in room the product of each query's row of x with each key's row of y.
func (a *attention) compare(b scoreBlock, room backend.View, x, y cuda.Matrices, width int) {
	if width == 0 {
		a.zero(room)
		return
	}
	a.multiply(cuda.Product{C: b.in(room), A: b.ofQueries(x), B: b.ofKeys(y).T(), Batch: b.heads, Rows: b.queries, Columns: b.keys, Depth: width})
}

// mixKeys gives each query's row of out the keys' rows of x, weighed by the factors.
func (a *attention) mixKeys(b scoreBlock, out, factors backend.View, x cuda.Matrices) {
	if width := out.Shape[3]; width > 0 {
		a.multiply(cuda.Product{C: b.ofQueries(denseMatrices(out)), A: b.in(factors), B: b.ofKeys(x), Batch: b.heads, Rows: b.queries, Columns: width, Depth: b.keys})
	}
}

// mixQueries adds to each key's row of out the queries' rows of x. A head's first block starts the sums.
func (a *attention) mixQueries(b scoreBlock, out, factors backend.View, x cuda.Matrices) {
	if width := out.Shape[3]; width > 0 {
		a.multiply(cuda.Product{
			C: b.ofKeys(denseMatrices(out)), A: b.in(factors).T(), B: b.ofQueries(x),
			Batch: b.heads, Rows: b.keys, Columns: width, Depth: b.queries, Accumulate: b.firstQuery+b.queries < a.queries,
		})
	}
}

func (a *attention) rows(b scoreBlock) rows {
	return rowsOf(a.dtype, backend.Shape{b.heads * b.queries, b.leading()})
}

// weigh launches a kernel whose arguments are a ScoreBlock and the arrays.
func (a *attention) weigh(k kernel, b scoreBlock, arrays ...backend.View) {
	r := a.rows(b)
	a.launch(k, r.threads(), r, b.keys, b.firstHead, b.firstQuery, b.queries, a.queries, a.lead,
		a.mask, a.mask.Shape[1], a.mask.Steps(), a.Op.Float("scale"), arrays)
}

func attend(j *job) {
	a, some := j.attention(3)
	if !some {
		return
	}
	scores, weights := a.room()
	j.through(a.dtype, j.Out[0], func(out backend.View) {
		a.eachBlock(func(b scoreBlock) {
			a.compare(b, scores, a.q, a.k, a.width)
			a.weigh(kernelOf("attention", "AttentionWeights", a.dtype).when(a.rows(b).held()), b, weights, scores, j.Out[1])
			a.mixKeys(b, out, weights, a.v)
		})
	})
}

func attendGrad(j *job) {
	a, some := j.attention(6)
	if !some {
		return
	}
	g, logSums, deltas := j.matrices(j.In[3], j.In[3].Shape, a.dtype), j.input(4), j.input(5)
	scores, weights := a.room()
	byWeights, slopes := a.room()
	sums := a.dtype
	if a.most.queries < a.queries { // several blocks add to each key's gradients
		sums = sums.Widened()
	}
	byQ, byK, byV := j.roomFor(j.Out[0], a.dtype), j.roomFor(j.Out[1], sums), j.roomFor(j.Out[2], sums)
	a.eachBlock(func(b scoreBlock) {
		a.compare(b, scores, a.q, a.k, a.width)
		a.compare(b, byWeights, g, a.v, a.valueWidth)
		a.weigh(kernelOf("attention", "AttentionScoreGrads", a.dtype), b, weights, slopes, scores, byWeights, logSums, deltas)
		a.mixKeys(b, byQ, slopes, a.k)
		a.mixQueries(b, byK, slopes, a.q)
		a.mixQueries(b, byV, weights, g)
	})
	for i, room := range []backend.View{byQ, byK, byV} {
		j.deliver(j.Out[i], room)
	}
}
