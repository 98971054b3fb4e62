package monitor

import (
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/scrub"
	"github.com/plugsafe/plugsafe/recover/internal/core"
	"github.com/plugsafe/plugsafe/recover/internal/sidecar"
)

const maxLine = 300

// logLines renders the plugin's last lines, which its user would not otherwise
// have been shown. With no schema to say what in a request was sensitive, any
// piece of a recent request is hidden.
func logLines(g *core.Guard, shared *sidecar.Shared, lines []string) string {
	size := shared.SecretsLen.Load()
	if len(lines) == 0 || size > uint64(len(shared.Secrets)) {
		return ""
	}
	secrets := strings.Split(string(shared.Secrets[:size]), "\x00")
	lines = g.ScrubLines(lines, secrets, maxLine)
	input := shared.Input[:min(shared.InputLen.Load(), uint64(len(shared.Input)))]
	var b strings.Builder
	for i, line := range scrub.Echoes(lines, input) {
		if i == 0 {
			b.WriteString("\nIts last log lines:\n")
		}
		b.WriteString("    " + line + "\n")
	}
	return b.String()
}
