package minilm

import "math"

// A Vector stands for the meaning of a text. Its numbers are signed bytes which, times Scale, have a length of 1.
type Vector struct {
	Scale   float32
	Numbers [width]byte
}

func newVector(direction []float32) (v Vector) {
	quantize(v.Numbers[:], direction, math.MaxInt8)
	var squares int
	for _, number := range v.Numbers {
		squares += int(int8(number)) * int(int8(number))
	}
	v.Scale = float32(1 / math.Sqrt(float64(max(squares, 1))))
	return v
}

// A Query is a vector in the form in which it is quickly compared with many others.
type Query struct {
	scale  float32
	inputs [batch * width]int16
}

// Query prepares the vector to be compared.
func (v *Vector) Query() *Query {
	q := &Query{scale: v.Scale}
	for i, number := range v.Numbers {
		q.inputs[i] = int16(int8(number))
	}
	return q
}

// Similarity is the cosine between two vectors: 1 for the same text, and about 0 for texts that have nothing in common.
func (q *Query) Similarity(v *Vector) float32 {
	var sums [1][batch]int32
	products(sums[:], q.inputs[:], v.Numbers[:])
	return float32(sums[0][0]) * q.scale * v.Scale
}
