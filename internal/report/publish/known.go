package publish

import (
	"bytes"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/known"
)

// knownOf returns what the known-issues file says of a crash, or nil. Parsing it
// costs many times the rest of a crash, so a bug that it cannot list does not wait.
func (p *Publisher) knownOf(c *diag.Crash) *diag.Known {
	file := bytes.ToLower(p.knownFile)
	// UTF-16 and JSON's escapes can spell a fingerprint in other bytes.
	for _, sign := range []string{c.Fingerprint, c.Signature, "\x00", `\u00`} {
		if bytes.Contains(file, []byte(sign)) {
			return p.issues().Find(c.Signature, c.Fingerprint, c.Build.Version)
		}
	}
	return nil
}

// checkKnown has the file parsed in the background, so that a fault in it is
// logged even if no bug has needed it.
func (p *Publisher) checkKnown() {
	if len(p.knownFile) > 0 {
		p.log.push(true, func() error {
			p.issues()
			return nil
		})
	}
}

func (p *Publisher) parseKnown() known.Issues {
	if len(p.knownFile) == 0 {
		return known.Issues{}
	}
	issues, err := known.Parse(p.knownFile)
	if err != nil {
		p.Warn("plugsafe could not read the known issues", "error", err.Error())
	}
	for _, warning := range issues.Warnings {
		p.Warn("plugsafe doubts a line of the known issues", "warning", warning)
	}
	return issues
}
