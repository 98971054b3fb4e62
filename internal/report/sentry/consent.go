package sentry

import (
	"os"
	"strconv"

	"github.com/plugsafe/plugsafe/internal/report/publish"
)

// consent reports whether events may leave the machine, and whether whoever
// runs the program has said so, one way or the other.
func consent(byDefault bool) (given, decided bool) {
	if doNotTrack() {
		return false, true
	}
	value := os.Getenv("PLUGSAFE_SEND")
	if value == "" {
		return byDefault, false
	}
	// A value such as "no" must not fall back on the author's yes.
	given, err := strconv.ParseBool(value)
	return given, err == nil
}

func doNotTrack() bool { return publish.IsOn("DO_NOT_TRACK") }
