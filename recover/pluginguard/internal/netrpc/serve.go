// Package netrpc is the plugin's side of go-plugin's net/rpc protocol.
//
// net/rpc has no interceptor: only whoever reads a connection's requests can
// recover from a panic in its methods. go-plugin hands its connections to
// nobody, so this package listens and shakes hands in its place, and lets its
// caller serve each connection that carries calls. It knows nothing of guards.
package netrpc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-plugin"
)

// Negotiate returns the protocol version that go-plugin would choose, and its
// plugins: the newest that the host offers too, or else the oldest.
func Negotiate(config *plugin.ServeConfig) (version int, plugins plugin.PluginSet) {
	sets := map[int]plugin.PluginSet{}
	maps.Copy(sets, config.VersionedPlugins)
	version = int(config.ProtocolVersion)
	if config.Plugins != nil {
		sets[version] = config.Plugins
	}
	offered := strings.Split(os.Getenv("PLUGIN_PROTOCOL_VERSIONS"), ",")
	for i, v := range slices.Sorted(maps.Keys(sets)) {
		if i == 0 || slices.Contains(offered, strconv.Itoa(v)) {
			version = v
		}
	}
	return version, sets[version]
}

// Chosen reports whether go-plugin would serve net/rpc, and not gRPC.
func Chosen(config *plugin.ServeConfig) bool {
	if config.GRPCServer == nil {
		return true
	}
	_, plugins := Negotiate(config)
	for _, p := range plugins {
		if _, ok := p.(plugin.GRPCPlugin); ok {
			return false
		}
	}
	return len(plugins) > 0
}

// A Server serves plugins to the host that started this process.
type Server struct {
	// Version and Plugins are what was negotiated.
	Version int
	Plugins plugin.PluginSet
	// TLSProvider is that of plugin.ServeConfig, and may be nil.
	TLSProvider func() (*tls.Config, error)
	// ServeConn answers a connection's calls to receivers, which are keyed by the
	// name of their service, until the host hangs up.
	ServeConn func(conn io.ReadWriteCloser, receivers map[string]any)

	stdout, stderr io.Reader
	quit           func()
}

// Serve does what go-plugin's Serve does once the magic cookie has been checked.
// It returns nil when the host tells the plugin to quit.
func (s *Server) Serve() error {
	listener, err := listen()
	if err != nil {
		return err
	}
	defer listener.Close()

	tlsConfig, certificate, err := secure(s.TLSProvider)
	if err != nil {
		return fmt.Errorf("setting up TLS: %w", err)
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}

	// What the plugin prints from here on goes to the host's SyncStdout and SyncStderr.
	stdoutReader, stdout, stdoutErr := os.Pipe()
	stderrReader, stderr, stderrErr := os.Pipe()
	if stdoutErr != nil || stderrErr != nil {
		return errors.Join(stdoutErr, stderrErr)
	}
	// Ctrl-C reaches the whole process group, and the host decides what follows.
	// Unlike signal.Ignore, this is not inherited by the plugin's children.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	address := listener.Addr()
	fmt.Printf("%d|%d|%s|%s|%s|%s\n", plugin.CoreProtocolVersion, s.Version, address.Network(), address, plugin.ProtocolNetRPC, certificate)
	os.Stdout, os.Stderr = stdout, stderr
	s.stdout, s.stderr = stdoutReader, stderrReader

	s.quit = func() { _ = listener.Close() }
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		go s.serveHost(conn)
	}
}
