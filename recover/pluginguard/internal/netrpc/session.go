package netrpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// A session is one connection from a host, with many streams in it. The first
// three carry control calls, stdout and stderr. Each later one starts with an
// ID, which the other side echoes: it is either for a plugin that the host had
// dispensed, or for the plugin's broker.
type session struct {
	server *Server
	broker *relayedBroker
	// dispensed maps an ID to a receiver, until the host opens its stream.
	dispensed sync.Map
}

func (s *Server) serveHost(conn net.Conn) {
	if err := s.serveSession(conn); err != nil && !errors.Is(err, io.EOF) {
		log.Printf("[ERR] plugin: cannot serve the host's connection: %v", err)
	}
}

// serveSession returns when the connection ends.
func (s *Server) serveSession(conn net.Conn) error {
	defer conn.Close()
	host, err := yamux.Server(conn, nil)
	if err != nil {
		return err
	}
	var streams [3]net.Conn
	for i := range streams {
		streams[i], err = host.Accept()
		if err != nil {
			return err
		}
	}
	broker, err := newRelayedBroker(host)
	if err != nil {
		return err
	}
	defer broker.Close()

	sess := &session{server: s, broker: broker}
	go s.ServeConn(streams[0], map[string]any{"Control": control{s.quit, host.CloseChan()}, "Dispenser": sess})
	go pour(streams[1], s.stdout)
	go pour(streams[2], s.stderr)
	for {
		stream, err := host.Accept()
		if err != nil {
			return nil // a host may hang up without a word
		}
		go sess.route(stream)
	}
}

// route serves a dispensed plugin on its stream, and passes others to the broker.
func (s *session) route(stream net.Conn) {
	var id [4]byte
	if _, err := io.ReadFull(stream, id[:]); err != nil {
		stream.Close()
		return
	}
	receiver, ok := s.dispensed.LoadAndDelete(binary.LittleEndian.Uint32(id[:]))
	if !ok {
		relay(stream, id[:], s.broker.session)
		return
	}
	_, _ = stream.Write(id[:]) // a broken stream also fails the first read
	s.server.ServeConn(stream, map[string]any{"Plugin": receiver})
}

// Dispense is the host's call for an instance of a plugin. It answers with the
// ID of the stream on which that instance will be served.
func (s *session) Dispense(name string, id *uint32) error {
	p, ok := s.server.Plugins[name]
	if !ok {
		return fmt.Errorf("unknown plugin type: %s", name)
	}
	receiver, err := p.Server(s.broker.MuxBroker)
	if err != nil {
		return err
	}
	*id = s.broker.NextId()
	s.dispensed.Store(*id, receiver)
	return nil
}

// control answers the host's calls about the process as a whole.
type control struct {
	quit   func()
	hungUp <-chan struct{}
}

// hangUpPatience is well inside the 2 s after which a host kills its plugin.
const hangUpPatience = 500 * time.Millisecond

func (control) Ping(bool, *struct{}) error { return nil }

// Quit lets the host hang up first. A host that misses the answer takes the exit
// for a failure, and logs a warning.
func (c control) Quit(bool, *struct{}) error {
	go func() {
		select {
		case <-c.hungUp:
		case <-time.After(hangUpPatience):
		}
		c.quit()
	}()
	return nil
}
