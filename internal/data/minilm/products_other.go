//go:build !amd64 && !arm64

package minilm

func products(sums [][batch]int32, inputs []int16, weights []byte) {
	plainProducts(sums, inputs, weights)
}
