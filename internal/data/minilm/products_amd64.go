package minilm

import "golang.org/x/sys/cpu"

func products(sums [][batch]int32, inputs []int16, weights []byte) {
	if cpu.X86.HasAVX2 {
		productsAVX2(sums, inputs, weights)
	} else {
		plainProducts(sums, inputs, weights)
	}
}

//go:noescape
func productsAVX2(sums [][batch]int32, inputs []int16, weights []byte)
