package death

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/traceline"
)

// LastLines returns the last n log lines in the end of a plugin's stderr, before
// any trace. Of a JSON line it keeps the level and the message: the fields are
// where values are, and the SDKs' own chatter says nothing of a death.
func LastLines(stderr []byte, n int) []string {
	var lines []string
	for _, line := range strings.Split(string(stderr), "\n") {
		if traceline.Starts([]byte(line)) {
			break
		}
		var entry struct {
			Level   string `json:"@level"`
			Message string `json:"@message"`
			Module  string `json:"@module"`
		}
		if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &entry) == nil && entry.Level != "" {
			if entry.Level == "trace" || strings.HasPrefix(entry.Module, "sdk") || slices.Contains(plumbing, entry.Message) {
				continue
			}
			line = "[" + strings.ToUpper(entry.Level) + "] " + entry.Message
		}
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-n):]
}

// plumbing is what go-plugin logs in every plugin.
var plumbing = []string{"plugin address", "configuring server automatic mTLS"}
