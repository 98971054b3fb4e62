package store

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Plugins built with different releases share the folder, and any of them may
// rewrite a report. This file keeps the fields that a later release has added.

// plainReport is a Report without its MarshalJSON.
type plainReport Report

// MarshalJSON writes the report, with the fields of its file that this release
// does not know.
func (r *Report) MarshalJSON() ([]byte, error) {
	next, err := json.Marshal((*plainReport)(r))
	if err != nil || r.file == nil {
		return next, err
	}
	// What the file loses on its way through our types is what we do not know.
	var before plainReport
	if err := json.Unmarshal(r.file, &before); err != nil {
		return nil, err
	}
	known, err := json.Marshal(&before)
	return keepUnknown(r.file, known, next), err
}

// keepUnknown returns next, with the members that file has and known lacks added
// back at every depth. All three are compact JSON.
func keepUnknown(file, known, next json.RawMessage) json.RawMessage {
	if bytes.Equal(file, known) {
		return next
	}
	var merged any
	if objects, ok := decodeAll[map[string]json.RawMessage](file, known, next); ok {
		merged = keepMembers(objects[0], objects[1], objects[2])
	} else if lists, ok := decodeAll[[]json.RawMessage](file, known, next); ok {
		merged = keepElements(lists[0], lists[1], lists[2])
	} else {
		return next
	}
	data, _ := json.Marshal(merged) // its parts are JSON already
	return data
}

func decodeAll[T any](documents ...json.RawMessage) ([]T, bool) {
	values := make([]T, len(documents))
	for i, document := range documents {
		if string(document) == "null" || json.Unmarshal(document, &values[i]) != nil {
			return nil, false
		}
	}
	return values, true
}

func keepMembers(file, known, next map[string]json.RawMessage) map[string]json.RawMessage {
	for name, value := range file {
		switch isKnown, isSet := known[name] != nil, next[name] != nil; {
		case isKnown && isSet:
			next[name] = keepUnknown(value, known[name], next[name])
		case !isKnown && !isSet:
			next[name] = value
		}
	}
	return next
}

// keepElements pairs deliveries by their target, since they change places. Every
// other list only grows, so its elements keep theirs.
func keepElements(file, known, next []json.RawMessage) []json.RawMessage {
	for i, element := range next {
		was := i
		if target := targetOf(element); target != "" {
			was = slices.IndexFunc(known, func(e json.RawMessage) bool { return targetOf(e) == target })
		}
		if was >= 0 && was < min(len(file), len(known)) {
			next[i] = keepUnknown(file[was], known[was], element)
		}
	}
	return next
}

func targetOf(element json.RawMessage) string {
	var d struct{ Target string }
	_ = json.Unmarshal(element, &d) // what is no delivery has no target
	return d.Target
}
