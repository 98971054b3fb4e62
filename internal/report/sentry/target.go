// Package sentry turns crashes into Sentry events, sends them, and records
// what became of them.
//
// A [Sender] does that in the background of a plugin. The plugsafe command
// sends one stored report:
//
//	target, err := sentry.ParseDSN(dsn)
//	body, err := sentry.Envelope(report, target, opts)         // a dry run
//	outcome, err := sentry.Send(ctx, dir, report, target, opts) // the same bytes
//	fmt.Println(sentry.Status(report))
//
// Of sentry-go it uses the event's types only. The client reads the environment
// of another application, and its transports do not tell an event's outcome.
package sentry

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"path"
	"strings"
)

// A Target is the Sentry project that a DSN names.
type Target struct {
	endpoint    string
	key, secret string
	// id and server are safe to store and to show.
	id, server string
}

// ParseDSN checks a DSN. Its errors never quote it, since it may hold a secret.
func ParseDSN(dsn string) (*Target, error) {
	u, err := url.Parse(strings.TrimSpace(dsn))
	if err != nil {
		return nil, badDSN("it is not a URL")
	}
	key := u.User.Username()
	secret, _ := u.User.Password()
	prefix, project := path.Split(u.Path)
	switch {
	case u.Scheme != "https" && u.Scheme != "http":
		return nil, badDSN("it starts with neither https:// nor http://")
	case u.Hostname() == "":
		return nil, badDSN("it has no host")
	case key == "":
		return nil, badDSN("it has no key")
	case !isToken(key + secret): // they go into a header
		return nil, badDSN("its key has a character that is not a letter, a digit, - or _")
	case project == "":
		return nil, badDSN("it does not end in a project id")
	case !isToken(project):
		return nil, badDSN("its project id has a character that is not a letter, a digit, - or _")
	}
	endpoint := url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: prefix + "api/" + project + "/envelope/"}
	t := &Target{endpoint: endpoint.String(), key: key, secret: secret, server: endpoint.Host + "/" + project}
	sum := sha256.Sum256([]byte(t.endpoint + "\x00" + key))
	t.id = hex.EncodeToString(sum[:8])
	return t, nil
}

// String returns the host and the project, without the key.
func (t *Target) String() string { return t.server }

func badDSN(why string) error {
	return errors.New("malformed Sentry DSN: " + why + " (want https://KEY@HOST/PROJECT)")
}

func isToken(s string) bool {
	return strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
