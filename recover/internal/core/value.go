package core

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/plugsafe/plugsafe/internal/diag/triage"
)

// patience is how long the user's own code may take to describe or scrub a
// value. It is long enough that a busy machine does not trip it.
const patience = 500 * time.Millisecond

// Try runs code that is not ours on another goroutine. ok is false if it
// panicked, called Goexit or was still running after limit.
func Try[T any](limit time.Duration, fn func() T) (result T, ok bool) {
	results := make(chan T, 1)
	go func() {
		defer close(results)
		defer func() { _ = recover() }()
		results <- fn()
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case result, ok = <-results:
	case <-timer.C:
	}
	return result, ok
}

// A description is what a panic's value says.
type description struct {
	text string
	// err is the value, if it is an error that callers can safely look into.
	err error
}

func describe(value any) description {
	switch v := value.(type) {
	case nil:
		return description{text: triage.NilMessage}
	case string:
		return description{text: v}
	}
	t := reflect.TypeOf(value)
	if t.Kind() == reflect.Pointer {
		if reflect.ValueOf(value).IsNil() {
			return description{text: fmt.Sprintf("(%T)(nil)", value)}
		}
		t = t.Elem()
	}
	err, _ := value.(error)
	// The Error method of these is known to be harmless, so it needs no goroutine.
	isPlainError := t.PkgPath() == "runtime" || (t.PkgPath() == "errors" && t.Name() == "errorString")
	if err != nil && isPlainError {
		if t.Name() == "PanicNilError" { // its wording varies with the Go version
			return description{text: triage.NilMessage, err: err}
		}
		return description{text: err.Error(), err: err}
	}
	text, ok := Try(patience, func() string { return Sprint(value) })
	if !ok {
		return description{text: fmt.Sprintf("(a %T whose Error or String method panicked or did not return)", value), err: err}
	}
	return description{text: text, err: err}
}

// Sprint is fmt.Sprint for a value that may hold a cycle. It calls the value's
// own methods, so run it under Try.
func Sprint(value any) string {
	var b strings.Builder
	sprint(&b, reflect.ValueOf(value), 0)
	return b.String()
}

func sprint(b *strings.Builder, v reflect.Value, depth int) {
	const maxDepth, maxItems, maxText = 5, 16, 4096
	switch k := v.Kind(); {
	case !v.IsValid(), (k == reflect.Pointer || k == reflect.Interface) && v.IsNil():
		b.WriteString("<nil>")
		return
	case depth > maxDepth || b.Len() > maxText:
		b.WriteString("…")
		return
	case v.CanInterface():
		switch x := v.Interface().(type) {
		case error:
			b.WriteString(x.Error())
			return
		case fmt.Stringer:
			b.WriteString(x.String())
			return
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		sprint(b, v.Elem(), depth+1)
	case reflect.Map:
		// Ranging over a map that another goroutine writes is a fatal error.
		fmt.Fprintf(b, "%s(len %d)", v.Type(), v.Len())
	case reflect.Struct:
		b.WriteByte('{')
		for i := range min(v.NumField(), maxItems) {
			fmt.Fprintf(b, "%s%s:", strings.Repeat(" ", min(i, 1)), v.Type().Field(i).Name)
			sprint(b, v.Field(i), depth+1)
		}
		b.WriteByte('}')
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 { // as text, so that it can be scrubbed
			fmt.Fprintf(b, "%s", v)
			return
		}
		b.WriteByte('[')
		for i := range min(v.Len(), maxItems) {
			b.WriteString(strings.Repeat(" ", min(i, 1)))
			sprint(b, v.Index(i), depth+1)
		}
		if v.Len() > maxItems {
			b.WriteString(" …")
		}
		b.WriteByte(']')
	default:
		fmt.Fprint(b, v)
	}
}
