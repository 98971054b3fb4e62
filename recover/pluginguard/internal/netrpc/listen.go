package netrpc

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"time"

	"github.com/hashicorp/go-plugin"
)

// listen opens the socket where the host's environment variables ask for it.
func listen() (net.Listener, error) {
	if runtime.GOOS == "windows" {
		return listenTCP(os.Getenv("PLUGIN_MIN_PORT"), os.Getenv("PLUGIN_MAX_PORT"))
	}
	// The file only finds us a free name: a socket cannot replace one.
	file, err := os.CreateTemp(os.Getenv(plugin.EnvUnixSocketDir), "plugin")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Close(), os.Remove(file.Name())); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", file.Name())
	if err != nil {
		return nil, err
	}
	if err := share(file.Name(), os.Getenv(plugin.EnvUnixSocketGroup)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// listenTCP takes the first free port of a range. With no range it takes any.
func listenTCP(lowest, highest string) (net.Listener, error) {
	first, firstErr := strconv.Atoi("0" + lowest)
	last, lastErr := strconv.Atoi("0" + highest)
	err := errors.Join(firstErr, lastErr)
	if err != nil || first > last {
		return nil, fmt.Errorf("PLUGIN_MIN_PORT=%q and PLUGIN_MAX_PORT=%q are no range of ports", lowest, highest)
	}
	for port := first; port <= last; port++ {
		var listener net.Listener
		listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free: %w", first, last, err)
}

// share lets a group, given by name or number, use a socket.
func share(socket, group string) error {
	if group == "" {
		return nil
	}
	if _, err := strconv.Atoi(group); err != nil {
		named, err := user.LookupGroup(group)
		if err != nil {
			return err
		}
		group = named.Gid
	}
	id, err := strconv.Atoi(group)
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(socket, -1, id), os.Chmod(socket, 0o660))
}

// secure returns the listener's TLS config, or nil for none. A host that uses
// AutoMTLS passes its certificate in the environment, and learns ours from the
// handshake, in the form of the second result.
func secure(provider func() (*tls.Config, error)) (*tls.Config, string, error) {
	if provider != nil {
		config, err := provider()
		if config != nil || err != nil {
			return config, "", err
		}
	}
	hostPEM := os.Getenv("PLUGIN_CLIENT_CERT")
	if hostPEM == "" {
		return nil, "", nil
	}
	host := x509.NewCertPool()
	if !host.AppendCertsFromPEM([]byte(hostPEM)) {
		return nil, "", errors.New("PLUGIN_CLIENT_CERT holds no certificate")
	}
	own, err := selfSigned()
	if err != nil {
		return nil, "", err
	}
	config := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{own},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    host,
	}
	return config, base64.RawStdEncoding.EncodeToString(own.Certificate[0]), nil
}

// selfSigned makes a certificate that the host takes as its only root. Its key
// never leaves this process, so it need not expire before the process does.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	now := time.Now()
	template := &x509.Certificate{
		SerialNumber: big.NewInt(now.UnixNano()),
		Subject:      pkix.Name{CommonName: "localhost"},
		DNSNames:     []string{"localhost"}, // the name that the host checks
		NotBefore:    now.Add(-time.Minute),
		NotAfter:     now.AddDate(30, 0, 0),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
