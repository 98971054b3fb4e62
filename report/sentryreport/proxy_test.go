package sentryreport_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/internal/report/store"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/internal/testkit/fakesentry"
)

// Go sends nothing for "localhost" or 127.0.0.1 through a proxy. This name
// means loopback too (RFC 6761).
const proxiedHost = "sentry.localhost"

func TestHTTPSProxy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test's certificate is trusted through SSL_CERT_FILE")
	}
	t.Parallel()
	server, m := fakesentry.Unstarted(t), newMachine(t)
	certificate := selfSigned(t)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // one handshake is meant to fail
	server.StartTLS()
	address := server.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)

	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != proxiedHost+":"+port || r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		tunnel(t, w, address)
	}))
	defer proxy.Close()

	roots := t.TempDir()
	testkit.Write(t, roots, "root.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})))
	dsn := "https://" + fakesentry.Key + "@" + proxiedHost + ":" + port + "/42"
	m = m.with("NO_PROXY=", "no_proxy=")

	// A proxy's refusal and a certificate that is not trusted are not Sentry's answer.
	m.with("HTTPS_PROXY=" + proxy.URL).run(plugin{DSN: dsn, Crashes: 1})
	testkit.Contains(t, m.want(store.Queued, 0).Detail, "Proxy Authentication Required")
	m = m.with("HTTPS_PROXY=" + strings.Replace(proxy.URL, "://", "://ann:pr0xy-pass@", 1))
	testkit.Lacks(t, m.run(plugin{DSN: dsn}), "pr0xy-pass")
	testkit.Contains(t, m.want(store.Queued, 0).Detail, "certificate")

	m.with("SSL_CERT_FILE=" + filepath.Join(roots, "root.pem")).run(plugin{DSN: dsn})
	server.Want(1)
	m.want(store.Sent, 1)
	if n := tunnels.Load(); n != 2 {
		t.Errorf("%d tunnels", n)
	}
}

func tunnel(t *testing.T, w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return
	}
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}

func selfSigned(t *testing.T) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{proxiedHost},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

func countConnections(server *fakesentry.Server) *atomic.Int32 {
	var n atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			n.Add(1)
		}
	}
	return &n
}
