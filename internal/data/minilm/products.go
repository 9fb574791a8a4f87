package minilm

const (
	// batch is how many inputs products takes at once, so that each weight is read once for all of them.
	batch = 4
	// step is how many numbers the assembly takes at once. The length of a row is a multiple of it.
	step = 16
)

// plainProducts sets sums[r][i] to the sum of the products of the row r of weights, which are signed, with the
// row i of inputs. It defines what the function products does, which is in assembly for amd64 and arm64.
func plainProducts(sums [][batch]int32, inputs []int16, weights []byte) {
	length := len(inputs) / batch
	for r := range sums {
		for i := range batch {
			input, sum := inputs[i*length:][:length], int32(0)
			for j, weight := range weights[r*length:][:length] {
				sum += int32(int8(weight)) * int32(input[j])
			}
			sums[r][i] = sum
		}
	}
}
