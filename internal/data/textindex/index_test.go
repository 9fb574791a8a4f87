package textindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"list_pull-requests": "list pull requests",
		"getHTTPServer":      "get http server gethttpserver",
		"GitHub URLs, v2":    "git hub github urls v2",
		"Cafe\u0301 CAFÉ":    "cafe cafe",
		"用go搜索":              "用 go 搜 搜索 索",
		"Привет мир\xff":     "привет мир",
	} {
		if got := strings.Join(Words(text), " "); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestRanking(t *testing.T) {
	index := New(3, 1)
	index.Add("send_mail", "Creates a message and sends it")
	index.Add("createIssue", "Opens a ticket")
	index.Add("weather", "查询天气预报")
	index.Add("the_who")
	for query, want := range map[string][]int{
		"creating":      {1, 0},
		"the tickets":   {1},
		"sent":          {0},
		"the who":       {3},
		"the submarine": nil,
		"天气":            {2},
		"":              nil,
	} {
		ranking := index.Search(query, 5, nil)
		var got []int
		for _, hit := range ranking.Hits {
			got = append(got, hit.ID)
		}
		if !slices.Equal(got, want) || ranking.Total != len(want) {
			t.Errorf("%q finds %v of %d, want %v", query, got, ranking.Total, want)
		}
	}
	if got := index.Search("create", 0, func(id int) bool { return id != 1 }); len(got.Hits) != 0 || got.Total != 1 {
		t.Errorf("counting gives %v of %d, want none of 1", got.Hits, got.Total)
	}
}

func randomText(random *rand.Rand, words, vocabulary int) string {
	var text strings.Builder
	for range words {
		fmt.Fprintf(&text, "w%d ", random.IntN(1+random.IntN(vocabulary)))
	}
	return text.String()
}

func TestRemovedDocumentsLeaveNoTrace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edited, fresh := New(2, 1), New(2, 1)
	var kept []int
	for range 1000 {
		name, text := randomText(random, 2, 50), randomText(random, 1+random.IntN(9), 50)
		if id := edited.Add(name, text); random.IntN(3) > 0 {
			edited.Remove(id)
			edited.Remove(id)
		} else {
			fresh.Add(name, text)
			kept = append(kept, id)
		}
	}
	for range 100 {
		query, limit := randomText(random, 3, 50), 1+random.IntN(12)
		ranking, all := edited.Search(query, limit, nil), fresh.Search(query, len(kept), nil).Hits
		got, total := ranking.Hits, ranking.Total
		if total != len(all) || len(got) != min(limit, total) {
			t.Fatalf("%q finds %d of %d, want %d in all", query, len(got), total, len(all))
		}
		for i, hit := range got {
			if difference := hit.Score - all[i].Score; difference*difference > 1e-9 || !slices.Contains(kept, hit.ID) {
				t.Fatalf("%q: hit %d is %v, want %v", query, i, hit, all[i])
			}
			unexplained := hit.Score
			for _, term := range ranking.Evidence(hit.ID) {
				unexplained -= term.Score
			}
			if unexplained*unexplained > 1e-9 {
				t.Fatalf("%q: the evidence for %v is %v", query, hit, ranking.Evidence(hit.ID))
			}
		}
	}
}

func FuzzTextFindsItself(f *testing.F) {
	f.Add("getHTTPServer 搜索 é")
	f.Fuzz(func(t *testing.T, text string) {
		index, words := New(1), 0
		index.Add(text)
		eachWord(text, func([]byte) { words++ })
		if total := index.Search(text, 1, nil).Total; total != min(words, 1) {
			t.Errorf("%d words, %d hits", words, total)
		}
	})
}

func BenchmarkSearch(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	index := New(3, 1)
	for range 10_000 {
		index.Add(randomText(random, 3, 500), randomText(random, 30, 5000))
	}
	for b.Loop() {
		index.Search("w3 w40 w200 w900", 8, nil)
	}
}
