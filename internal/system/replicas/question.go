package replicas

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A Question is something that replicas can ask each other. Only a replica can ask, so what Q says can be trusted.
type Question[Q, A any] struct {
	set    *Set
	path   string
	answer func(context.Context, Q) (A, error)
}

// NewQuestion makes this replica answer the question of that name. Q and A travel as JSON, and an error as its text.
func NewQuestion[Q, A any](set *Set, name string, answer func(context.Context, Q) (A, error)) *Question[Q, A] {
	q := &Question[Q, A]{set, "/question/" + strings.ReplaceAll(name, " ", "-"), answer}
	set.Handle("POST "+q.path, http.HandlerFunc(q.serve))
	return q
}

// verbatim lets the JSON of agents and servers pass as it is.
func verbatim() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
}

func (q *Question[Q, A]) serve(w http.ResponseWriter, r *http.Request) {
	var asked Q
	var answer A
	var encoded []byte
	err := json.UnmarshalRead(r.Body, &asked, verbatim())
	if err == nil {
		answer, err = q.answer(r.Context(), asked)
	}
	if err == nil {
		encoded, err = json.Marshal(answer, verbatim())
	}
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		encoded = []byte(err.Error())
	}
	w.Write(encoded) //nolint:errcheck // the other replica has left
}

// Ask asks one replica, which may be this one. It waits until ctx ends or that replica loses its lease, and never asks twice.
func (q *Question[Q, A]) Ask(ctx context.Context, replica string, asked Q) (answer A, err error) {
	if replica == q.set.ID {
		return q.answer(ctx, asked)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := json.Marshal(asked, verbatim())
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, q.path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := q.set.Do(replica, request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return answer, err
	}
	if response.StatusCode != http.StatusOK {
		return answer, errors.New(string(body))
	}
	err = json.Unmarshal(body, &answer, verbatim())
	return answer, err
}

// AskAll asks every replica at once, this one too. It returns the answers by replica, and the ids of those that gave none.
func (q *Question[Q, A]) AskAll(ctx context.Context, asked Q) (answers map[string]A, silent []string) {
	answers = map[string]A{}
	all := append(q.set.Others(), q.set.ID)
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, replica := range all {
		asking.Go(panics.Guard(func() {
			if answer, err := q.Ask(ctx, replica, asked); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[replica] = answer
			}
		}, nil))
	}
	asking.Wait()
	return answers, slices.DeleteFunc(all, func(replica string) bool { _, answered := answers[replica]; return answered })
}
