package mock

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
)

func TestAnswersDirectlyAndAsAProxy(t *testing.T) {
	s, err := Start(0)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	address := fmt.Sprint("127.0.0.1:", s.Port())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.Certificate())
	direct := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	proxied := direct.Clone()
	proxied.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: address})

	for reply, want := range map[Reply]string{NotFound: `404 {"message":"Not Found"}`, EmptyObject: "200 {}", Null: "200 null"} {
		s.SetReply(reply)
		for target, transport := range map[string]*http.Transport{
			"http://" + address: direct, "https://" + address: direct,
			"http://api.invalid/a": proxied, "https://api.invalid/a": proxied,
		} {
			response, err := (&http.Client{Transport: transport}).Get(target)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if got := fmt.Sprint(response.StatusCode, " ", string(body)); got != want {
				t.Errorf("%s: got %s, want %s", target, got, want)
			}
		}
	}
	if s.Requests() != 12 {
		t.Errorf("counted %d requests, want 12", s.Requests())
	}
}
