package minilm

import (
	"math"
	"slices"
)

// Inputs are scaled to at most this, so that the widest row's sum of products fits 32 bits.
const maxInput = 8191

// A matrix holds each number as a signed byte, times the scale of its row.
type matrix struct {
	columns int
	stride  int // columns, rounded up to whole steps of products
	bytes   []byte
	scales  []float32
}

func newMatrix(rows, columns int) matrix {
	stride := (columns + step - 1) / step * step
	return matrix{columns, stride, make([]byte, rows*stride), make([]float32, rows)}
}

func (m *matrix) row(i int) []byte { return m.bytes[i*m.stride:][:m.columns] }

func (m *matrix) setRow(i int, values []float32) {
	m.scales[i] = quantize(m.row(i), values, math.MaxInt8)
}

// quantize writes values as whole numbers from -limit to limit, and returns the factor that brings them back.
// Its result is the same on every processor, which the hash of the packed model relies on.
func quantize[Whole byte | int16](out []Whole, values []float32, limit float32) (scale float32) {
	// Without their signs, the bits of floats are in the same order as the floats.
	largest := math.Float32bits(1e-20)
	for _, value := range values {
		largest = max(largest, math.Float32bits(value)&^(1<<31))
	}
	// Adding this leaves a float's rounded value in its lowest bits, which is far quicker than math.Round.
	const rounder = 3 << 22
	factor, out := limit/math.Float32frombits(largest), out[:len(values)]
	for i, value := range values {
		out[i] = Whole(math.Float32bits(float32(value*factor) + rounder))
	}
	return 1 / factor
}

// A workspace is the working memory of multiply.
type workspace struct {
	inputs [batch * innerWidth]int16
	sums   [innerWidth][batch]int32
}

// multiply writes a row of out for each row of in: its products with each row of m, plus the bias.
func (w *workspace) multiply(out, in []float32, m *matrix, bias []float32) {
	rows := len(m.scales)
	sums, bias := w.sums[:rows], bias[:rows]
	for group := range slices.Chunk(in, batch*m.columns) {
		var scales [batch]float32
		count := len(group) / m.columns
		for i := range count {
			scales[i] = quantize(w.inputs[i*m.stride:], group[i*m.columns:][:m.columns], maxInput)
		}
		products(sums, w.inputs[:batch*m.stride], m.bytes)
		for i, scale := range scales[:count] {
			row := out[:rows]
			for j, rowScale := range m.scales {
				row[j] = float32(sums[j][i])*scale*rowScale + bias[j]
			}
			out = out[rows:]
		}
	}
}
