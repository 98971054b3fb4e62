package testkit

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Server is a real host with an HTTP API, such as Vault, in an [Isolated] test.
type Server struct {
	// URL is what each request's path is added to.
	URL string
	// Header is sent with each request.
	Header http.Header

	log string
}

// Start runs the server with Env(env...) until the test ends, and waits until a
// GET of the path ready succeeds.
func (s *Server) Start(t testing.TB, ready string, env []string, program string, args ...string) {
	t.Helper()
	home := t.TempDir()
	s.log = filepath.Join(home, "server.log")
	log, err := os.Create(s.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = Env(append(env, "HOME="+home)...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A server that is asked to stop also stops its plugins.
		_ = cmd.Process.Signal(os.Interrupt)
		defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.Log())
		}
	})
	Eventually(t, "the server is ready", func() bool {
		status, _ := s.Call(http.MethodGet, ready, "")
		return status == http.StatusOK
	})
}

// Call returns a response's status and body, or 0 and why there was no response.
func (s *Server) Call(method, path, body string) (status int, text string) {
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = s.Header
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

// Expect is Call for a request that must get the given status.
func (s *Server) Expect(t testing.TB, want int, method, path, body string) string {
	t.Helper()
	status, text := s.Call(method, path, body)
	if status != want {
		t.Fatalf("%s %s: got %d, want %d: %s", method, path, status, want, text)
	}
	return text
}

// Log returns what the server has printed so far.
func (s *Server) Log() string {
	data, _ := os.ReadFile(s.log)
	return string(data)
}
