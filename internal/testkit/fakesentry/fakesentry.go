// Package fakesentry is a Sentry server on loopback, for tests. It fails the
// test on any request that breaks the envelope protocol.
package fakesentry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getsentry/sentry-go"
)

// Key and Secret are those of every server's DSN.
const (
	Key    = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
	Secret = "dsn5ecret5ecret"
)

// A Request is one envelope that arrived.
type Request struct {
	Header http.Header
	Body   []byte
	// Payload is the JSON of Event.
	Payload []byte
	Event   *sentry.Event
}

// A Server takes every event until it is told otherwise.
type Server struct {
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	requests []Request
	answer   http.HandlerFunc
}

// New starts a server, which ends with the test.
func New(t testing.TB) *Server {
	s := Unstarted(t)
	s.Start()
	return s
}

// Unstarted is New for a caller that starts the server itself.
func Unstarted(t testing.TB) *Server {
	s := &Server{t: t}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// DSN returns the DSN of the server's one project.
func (s *Server) DSN() string {
	return "http://" + Key + ":" + Secret + "@" + s.Listener.Addr().String() + "/42"
}

// Answer sets the status of later answers, and their headers as name, value….
func (s *Server) Answer(status int, header ...string) {
	s.Handle(func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
	})
}

// Hang makes the server read later requests and never answer.
func (s *Server) Hang() {
	s.Handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

// HangUp makes the server close the connection in place of an answer.
func (s *Server) HangUp() {
	s.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
}

// Handle sets what answers later requests, once they have been read.
func (s *Server) Handle(answer http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// Requests returns what has arrived so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Want fails the test unless exactly n requests have arrived.
func (s *Server) Want(n int) []Request {
	s.t.Helper()
	requests := s.Requests()
	if len(requests) != n {
		s.t.Fatalf("the server has had %d requests, want %d", len(requests), n)
	}
	return requests
}

// Await is Want for requests that are on their way.
func (s *Server) Await(n int) []Request {
	s.t.Helper()
	for end := time.Now().Add(time.Minute); len(s.Requests()) < n && time.Now().Before(end); {
		time.Sleep(2 * time.Millisecond)
	}
	return s.Want(n)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client died
	}
	request, err := Parse(body)
	request.Header = r.Header
	auth := r.Header.Get("X-Sentry-Auth")
	authorised := strings.HasPrefix(auth, "Sentry sentry_version=7,") && strings.Contains(auth, "sentry_key="+Key)
	addressed := r.Method == http.MethodPost && r.URL.Path == "/api/42/envelope/"
	if !authorised || !addressed || r.Header.Get("Content-Type") != "application/x-sentry-envelope" {
		err = fmt.Errorf("%s %s with %v", r.Method, r.URL, r.Header)
	}
	if err != nil {
		s.t.Errorf("bad request: %v\n%s", err, body)
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	answer := s.answer
	s.mu.Unlock()
	if answer != nil {
		answer(w, r)
	}
}

// Parse reads an envelope that holds one event.
func Parse(body []byte) (Request, error) {
	r := Request{Body: body, Event: &sentry.Event{}}
	lines := bytes.Split(body, []byte("\n"))
	if len(lines) != 4 || len(lines[3]) != 0 {
		return r, errors.New("an envelope of one event has three lines")
	}
	var header struct {
		EventID sentry.EventID `json:"event_id"`
	}
	var item struct {
		Type   string
		Length int
	}
	// The wire has an object where sentry-go's type has a list.
	event := struct {
		*sentry.Event
		Exception struct{ Values []sentry.Exception } `json:"exception"`
	}{Event: r.Event}
	r.Payload = lines[2]
	if err := errors.Join(json.Unmarshal(lines[0], &header), json.Unmarshal(lines[1], &item), json.Unmarshal(r.Payload, &event)); err != nil {
		return r, err
	}
	r.Event.Exception = event.Exception.Values
	if item.Type != "event" || item.Length != len(r.Payload) || len(header.EventID) != 32 || header.EventID != r.Event.EventID {
		return r, errors.New("the envelope's headers do not match its event")
	}
	return r, nil
}
