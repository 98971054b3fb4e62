// Package mock stands in for a provider's API: it gives every request the same reply.
//
// One port speaks HTTP and HTTPS, and is also a proxy that answers for every
// host itself. So a provider whose endpoint cannot be set reaches it too.
package mock

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
)

// A Reply is what the mock says to every request.
type Reply string

// The replies. Any real API says NotFound at times. The others are bodies for a
// status of 200, which few real ones send.
const (
	NotFound    Reply = "404"
	EmptyObject Reply = "{}"
	Null        Reply = "null"
)

// UsualPort is tried first, so that runs write the same configurations.
const UsualPort = 18404

// A Server is a running mock, on loopback.
type Server struct {
	listener  net.Listener
	authority *authority
	web       *http.Server
	reply     atomic.Value // a Reply
	requests  atomic.Int64
}

// Start starts a mock that answers NotFound. Port 0 is any free port.
func Start(port int) (*Server, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, authority: authority}
	s.web = &http.Server{Handler: http.HandlerFunc(s.answer), ErrorLog: log.New(io.Discard, "", 0)}
	s.SetReply(NotFound)
	go s.accept()
	return s, nil
}

// Port returns the port on 127.0.0.1.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// Certificate returns the root that a client must trust, in PEM.
func (s *Server) Certificate() []byte { return s.authority.pem }

// SetReply changes the reply.
func (s *Server) SetReply(r Reply) { s.reply.Store(r) }

// Requests returns how many requests the mock has answered.
func (s *Server) Requests() int64 { return s.requests.Load() }

// Close stops the mock.
func (s *Server) Close() {
	s.listener.Close()
	s.web.Close()
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn, "127.0.0.1")
	}
}

// serve answers on one connection, which the client opened to reach host.
func (s *Server) serve(conn net.Conn, host string) {
	const tlsHandshake = 0x16
	reader := bufio.NewReader(conn)
	conn = peeked{conn, reader}
	if first, err := reader.Peek(1); err == nil && first[0] == tlsHandshake {
		conn = tls.Server(conn, s.authority.config(host))
	}
	_ = s.web.Serve(&oneConnection{conn: conn, Listener: s.listener})
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			s.serve(conn, r.URL.Hostname())
		}
		return
	}
	s.requests.Add(1)
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	body := string(s.reply.Load().(Reply))
	if body == string(NotFound) {
		w.WriteHeader(http.StatusNotFound)
		body = `{"message":"Not Found"}`
	}
	fmt.Fprint(w, body)
}

// A peeked is a connection whose first bytes wait in a reader.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }

// A oneConnection hands an open connection to an http.Server, which goes on
// serving it after the listener has ended.
type oneConnection struct {
	net.Listener
	conn net.Conn
}

func (l *oneConnection) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConnection) Close() error { return nil }
