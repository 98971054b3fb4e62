package sentry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// envelope wraps an event for the wire. sentAt lets Sentry correct a wrong
// clock; with the zero time it is left out, and the bytes are always the same.
func envelope(event []byte, sentAt time.Time) ([]byte, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(event, &members) != nil || members["event_id"] == nil {
		return nil, errors.New("the queued event is damaged")
	}
	// sentry-go writes these as bare lists. Sentry's schema has an object around
	// each, and Spotlight fails without it.
	for _, name := range []string{"exception", "threads", "breadcrumbs"} {
		if bytes.HasPrefix(members[name], []byte("[")) {
			members[name] = fmt.Appendf(nil, `{"values":%s}`, members[name])
		}
	}
	header := struct {
		EventID json.RawMessage `json:"event_id"`
		SentAt  string          `json:"sent_at,omitempty"`
		SDK     json.RawMessage `json:"sdk,omitempty"` // a consumer tells senders apart by this one
	}{EventID: members["event_id"], SDK: members["sdk"]}
	if !sentAt.IsZero() {
		header.SentAt = sentAt.UTC().Format(time.RFC3339)
	}
	line, _ := json.Marshal(header) // what has just been parsed can be written
	payload, _ := json.Marshal(members)
	return fmt.Appendf(line, "\n{\"type\":\"event\",\"length\":%d}\n%s\n", len(payload), payload), nil
}
