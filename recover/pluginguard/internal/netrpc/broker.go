package netrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"strings"

	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/yamux"
)

// A relayedBroker is the broker that plugins are given. Only go-plugin's own
// server can make one, and only on a session of its own. So we run such a server
// in memory, play its host, and relay streams between it and the real host.
type relayedBroker struct {
	*plugin.MuxBroker
	// session is our end of the connection in memory.
	session *yamux.Session
}

func newRelayedBroker(host *yamux.Session) (*relayedBroker, error) {
	ours, theirs := net.Pipe()
	taker := make(brokerTaker, 1)
	server := &plugin.RPCServer{Plugins: plugin.PluginSet{"": taker}, Stdout: strings.NewReader(""), Stderr: strings.NewReader("")}
	go server.ServeConn(theirs)

	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard // the real session logs what is worth it
	session, err := yamux.Client(ours, config)
	if err != nil {
		return nil, err
	}
	var streams [3]net.Conn // control, stdout and stderr
	for i := range streams {
		streams[i], err = session.Open()
		if err != nil {
			return nil, errors.Join(err, session.Close())
		}
	}
	err = rpc.NewClient(streams[0]).Call("Dispenser.Dispense", "", new(uint32))
	if len(taker) == 0 {
		return nil, errors.Join(fmt.Errorf("go-plugin gave no broker: %w", err), session.Close())
	}

	go func() {
		// A plugin that closes its broker means to close the host's connection.
		defer host.Close()
		for {
			stream, err := session.Accept()
			if err != nil {
				return
			}
			go relay(stream, nil, host)
		}
	}()
	return &relayedBroker{<-taker, session}, nil
}

// A brokerTaker is a plugin that keeps the broker and declines to be served.
type brokerTaker chan *plugin.MuxBroker

func (t brokerTaker) Server(broker *plugin.MuxBroker) (any, error) {
	t <- broker
	return nil, errors.ErrUnsupported
}

func (brokerTaker) Client(*plugin.MuxBroker, *rpc.Client) (any, error) {
	return nil, errors.ErrUnsupported
}

// relay joins a stream, whose first bytes have been read, to a new stream of
// another session.
func relay(stream net.Conn, read []byte, to *yamux.Session) {
	other, err := to.Open()
	if err != nil {
		stream.Close()
		return
	}
	go pour(stream, other)
	pour(other, io.MultiReader(bytes.NewReader(read), stream))
}

// pour copies until either side ends. The stream's reader sees that as its end.
func pour(stream io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(stream, from)
	stream.Close()
}
