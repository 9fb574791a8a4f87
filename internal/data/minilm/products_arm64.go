package minilm

//go:noescape
func products(sums [][batch]int32, inputs []int16, weights []byte)
