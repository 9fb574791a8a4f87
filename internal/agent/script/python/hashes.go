package python

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding"
	"hash"

	"golang.org/x/crypto/ripemd160" //nolint:staticcheck // scripts ask for it by name
	"golang.org/x/crypto/scrypt"
)

// maxScryptWork bounds n * r * p, as scrypt cannot be interrupted. hashes.py has the same number.
const maxScryptWork = 1 << 23

// hash continues from a state that hashState gave earlier, or from the start if that is empty.
func (p *Interpreter) hash(name string, state []byte, inputs [][]byte) hash.Hash {
	start := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
		"sha512_224": sha512.New512_224, "sha512_256": sha512.New512_256, "ripemd160": ripemd160.New,
	}[name]
	require(start != nil)
	sum := start()
	if len(state) > 0 {
		resumable, ok := sum.(encoding.BinaryUnmarshaler)
		require(ok && resumable.UnmarshalBinary(state) == nil)
	}
	for _, input := range inputs {
		p.inPieces(input, func(piece []byte) { sum.Write(piece) })
	}
	return sum
}

func hashState(sum hash.Hash) []byte {
	resumable, ok := sum.(encoding.BinaryMarshaler)
	require(ok)
	state, _ := resumable.MarshalBinary()
	return state
}

type scryptSettings struct {
	N      int `json:"n"`
	R      int `json:"r"`
	P      int `json:"p"`
	Length int `json:"length"`
}

// scrypt returns nothing if the script has too little memory left for it.
func (p *Interpreter) scrypt(password, salt []byte, s scryptSettings) []byte {
	require(min(s.N, s.R, s.P, s.Length) > 0 && s.N <= maxScryptWork/s.R/s.P && s.Length < 1<<31)
	p.checkLimits()
	// The salt is hashed again for each 32 bytes of the blocks, and the blocks for each 32 bytes of the key.
	blocks := 128 * s.R * s.P
	require(blocks/32*len(salt) <= maxScryptWork*128 && s.Length/32*blocks <= maxScryptWork*128)
	if p.grown+int64(128*s.R*s.N+blocks+s.Length) > int64(p.memoryLimit()) {
		return nil
	}
	key, err := scrypt.Key(password, salt, s.N, s.R, s.P, s.Length)
	require(err == nil)
	p.checkLimits()
	return key
}
