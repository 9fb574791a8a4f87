package openapi

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestNumbersKeepTheirValueWithoutAnExponent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		number := (random.Float64() - 0.5) * math.Pow(10, float64(random.IntN(80)-40))
		got := withoutExponent(strconv.FormatFloat(number, 'e', -1, 64))
		if want := strconv.FormatFloat(number, 'f', -1, 64); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	if vast := "1e" + strings.Repeat("9", 9); withoutExponent(vast) != vast {
		t.Error("a vast exponent is written out")
	}
}
