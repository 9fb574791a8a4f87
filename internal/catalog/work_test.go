package catalog

import "testing"

func TestALaterTokenOfTheSameNameSharesNoWork(t *testing.T) {
	first := &Caller{Agent: "a", Principal: Principal{Name: "bot", Role: "ci", TokenID: "1"}}
	later := &Caller{Agent: "a", Principal: Principal{Name: "bot", Role: "ci", TokenID: "2"}}
	if later.SharesWorkWith(first) {
		t.Error("a new token has the work of a revoked one")
	}
	if !first.SharesWorkWith(&Caller{Agent: "b", Principal: first.Principal}) {
		t.Error("two agents of one token do not share their work")
	}
}
