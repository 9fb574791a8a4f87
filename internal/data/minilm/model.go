// Package minilm runs the sentence model all-MiniLM-L6-v2, which gives texts of like meaning like vectors.
//
// Start at [Model.Embed]. The model is a BERT encoder of six layers, under the Apache License 2.0. It is run here,
// not by a library, because those that need no cgo take 30 ms or more for a short query, where this takes about 3.
// The speed comes from weights of one byte each (matrix.go), and from one small routine in assembly (products.go).
package minilm

import (
	"math"
	"slices"
)

// The shape of the model.
const (
	width      = 384
	innerWidth = 1536
	layerCount = 6
	headWidth  = 32
	vocabulary = 30522
	// maxTokens is the length of text that the model was trained on. The rest of a text is ignored.
	maxTokens = 128
)

// A Model does not change, and is safe for concurrent use.
type Model struct {
	tokenizer tokenizer
	words     matrix
	positions []float32
	segment   []float32 // BERT adds this to each token of a text that stands alone
	norm      norm
	layers    [layerCount]layer
	gelu      geluTable
}

type layer struct {
	query, key, value, attended dense
	attendedNorm                norm
	widen, narrow               dense
	outputNorm                  norm
}

type dense struct {
	weights matrix
	bias    []float32
}

type norm struct{ gain, bias []float32 }

// Embed returns the vector of a text.
func (m *Model) Embed(text string) Vector {
	tokens := m.tokenizer.split(text)
	size := len(tokens) * width
	// Each buffer has a row for each token.
	state, added, inner := make([]float32, size), make([]float32, size), make([]float32, len(tokens)*innerWidth)
	queries, keys, values := inner[:size], inner[size:2*size], inner[2*size:3*size]
	for i, token := range tokens {
		for j, weight := range m.words.row(token) {
			added[i*width+j] = float32(int8(weight))*m.words.scales[token] + m.positions[i*width+j] + m.segment[j]
		}
	}
	m.norm.addAndNormalize(state, added)
	var work workspace
	attention := newAttention(len(tokens))
	for i := range m.layers {
		l := &m.layers[i]
		l.query.apply(&work, queries, state)
		l.key.apply(&work, keys, state)
		l.value.apply(&work, values, state)
		for head := 0; head < width; head += headWidth {
			attention.attend(&work, queries[head:], keys[head:], values[head:])
		}
		l.attended.apply(&work, added, queries)
		l.attendedNorm.addAndNormalize(state, added)
		l.widen.apply(&work, inner, state)
		m.gelu.apply(inner)
		l.narrow.apply(&work, added, inner)
		l.outputNorm.addAndNormalize(state, added)
	}
	sum := make([]float32, width)
	for row := range slices.Chunk(state, width) {
		for j, value := range row {
			sum[j] += value
		}
	}
	return newVector(sum)
}

func (d *dense) apply(work *workspace, out, in []float32) {
	work.multiply(out, in, &d.weights, d.bias)
}

// addAndNormalize adds to each row of state, and then gives it a mean of 0 and a variance of 1, before gain and bias.
func (n *norm) addAndNormalize(state, added []float32) {
	for start := 0; start < len(state); start += width {
		row, addedRow := (*[width]float32)(state[start:]), (*[width]float32)(added[start:])
		var sum, squares float32
		for j := range row {
			row[j] += addedRow[j]
			sum, squares = sum+row[j], squares+row[j]*row[j]
		}
		mean := sum / width
		scale := float32(1 / math.Sqrt(float64(squares/width-mean*mean)+1e-12))
		for j := range row {
			row[j] = (row[j]-mean)*scale*n.gain[j] + n.bias[j]
		}
	}
}

// An attention is the working memory in which the tokens of one text attend to each other.
type attention struct {
	tokens                   int
	keys, values             matrix // values has a column for each token
	queries, shares, columns []float32
	noBias                   [maxTokens]float32
}

func newAttention(tokens int) *attention {
	return &attention{
		tokens: tokens, keys: newMatrix(tokens, headWidth), values: newMatrix(headWidth, tokens),
		queries: make([]float32, tokens*headWidth), shares: make([]float32, tokens*tokens), columns: make([]float32, headWidth*tokens),
	}
}

// attend works on one head, whose columns are the first in each row. It replaces each token's query by
// a mix of all tokens' values, in which those count most whose keys fit that query.
func (a *attention) attend(work *workspace, queries, keys, values []float32) {
	for i := range a.tokens {
		copy(a.queries[i*headWidth:], queries[i*width:][:headWidth])
		a.keys.setRow(i, keys[i*width:][:headWidth])
		for j, value := range values[i*width:][:headWidth] {
			a.columns[j*a.tokens+i] = value
		}
	}
	for j := range headWidth {
		a.values.setRow(j, a.columns[j*a.tokens:][:a.tokens])
	}
	work.multiply(a.shares, a.queries, &a.keys, a.noBias[:])
	for row := range slices.Chunk(a.shares, a.tokens) {
		highest, sum := slices.Max(row), float32(0)
		for j, fit := range row {
			row[j] = float32(math.Exp(float64(fit-highest) / math.Sqrt(headWidth)))
			sum += row[j]
		}
		for j := range row {
			row[j] /= sum
		}
	}
	work.multiply(a.queries, a.shares, &a.values, a.noBias[:])
	for i := range a.tokens {
		copy(queries[i*width:][:headWidth], a.queries[i*headWidth:])
	}
}

// The activation function GELU is read from a table, because working it out would double the time of a text.
// Above geluRange it is the value itself, and below the negative of that it is 0.
const geluRange, geluSteps = 4, 1024

type geluTable [2 * geluRange * geluSteps]float32

func (t *geluTable) fill() {
	for i := range t {
		x := (float64(i)+0.5)/geluSteps - geluRange
		t[i] = float32(x * (1 + math.Erf(x/math.Sqrt2)) / 2)
	}
}

func (t *geluTable) apply(values []float32) {
	for i, value := range values {
		if step := max(int((value+geluRange)*geluSteps), 0); step < len(t) {
			values[i] = t[step]
		}
	}
}
