package minilm

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tidwall/gjson"
)

// A tensorVisitor is told of each of a model's tensors, with the name that it has in the published file.
type tensorVisitor struct {
	matrix func(name string, into *matrix, rows, columns int)
	floats func(name string, into *[]float32, count int)
}

// visit goes through the tensors in the order in which the packed model has them.
func (m *Model) visit(v tensorVisitor) {
	visitNorm := func(name string, n *norm) {
		v.floats(name+".LayerNorm.weight", &n.gain, width)
		v.floats(name+".LayerNorm.bias", &n.bias, width)
	}
	visitDense := func(name string, d *dense, outputs, inputs int) {
		v.matrix(name+".weight", &d.weights, outputs, inputs)
		v.floats(name+".bias", &d.bias, outputs)
	}
	v.matrix("embeddings.word_embeddings.weight", &m.words, vocabulary, width)
	v.floats("embeddings.position_embeddings.weight", &m.positions, maxTokens*width)
	v.floats("embeddings.token_type_embeddings.weight", &m.segment, width)
	visitNorm("embeddings", &m.norm)
	for i := range m.layers {
		l, name := &m.layers[i], fmt.Sprintf("encoder.layer.%d.", i)
		visitDense(name+"attention.self.query", &l.query, width, width)
		visitDense(name+"attention.self.key", &l.key, width, width)
		visitDense(name+"attention.self.value", &l.value, width, width)
		visitDense(name+"attention.output.dense", &l.attended, width, width)
		visitNorm(name+"attention.output", &l.attendedNorm)
		visitDense(name+"intermediate.dense", &l.widen, innerWidth, width)
		visitDense(name+"output.dense", &l.narrow, width, innerWidth)
		visitNorm(name+"output", &l.outputNorm)
	}
}

// Pack turns the published files model.safetensors and vocab.txt into the form that Load takes, which is
// a quarter of their size. It trusts them, so the caller must have checked their hashes.
func Pack(safetensors, vocabularyLines []byte) (packed []byte) {
	headerEnd := 8 + binary.LittleEndian.Uint64(safetensors)
	header := gjson.ParseBytes(safetensors[8:headerEnd]).Map()
	tensor := func(name string) []byte { return safetensors[headerEnd+header[name].Get("data_offsets.0").Uint():] }
	new(Model).visit(tensorVisitor{
		matrix: func(name string, _ *matrix, rows, columns int) {
			m, data, row := newMatrix(rows, columns), tensor(name), make([]float32, columns)
			for i := range rows {
				m.setRow(i, decodeFloats(row, data[4*i*columns:]))
			}
			packed, _ = binary.Append(append(packed, m.bytes...), binary.LittleEndian, m.scales) // Floats can always be encoded.
		},
		floats: func(name string, _ *[]float32, count int) { packed = append(packed, tensor(name)[:4*count]...) },
	})
	return append(packed, vocabularyLines...)
}

// Load returns the model that Pack has packed, and keeps the bytes. It trusts them, so the caller must have checked their hash.
func Load(packed []byte) *Model {
	take := func(count int) (taken []byte) {
		taken, packed = packed[:count], packed[count:]
		return taken
	}
	takeFloats := func(count int) []float32 { return decodeFloats(make([]float32, count), take(4*count)) }
	m := new(Model)
	m.visit(tensorVisitor{
		matrix: func(_ string, into *matrix, rows, columns int) {
			*into = matrix{columns, columns, take(rows * columns), takeFloats(rows)}
		},
		floats: func(_ string, into *[]float32, count int) { *into = takeFloats(count) },
	})
	m.tokenizer = newTokenizer(string(packed))
	m.gelu.fill()
	return m
}

func decodeFloats(into []float32, data []byte) []float32 {
	for i := range into {
		into[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return into
}
