package tfguard

import (
	"cmp"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// A failure is a call that a crash made fail: its own, or an earlier one.
type failure struct {
	call  *call
	how   how
	crash *diag.Crash
	// saved: the response holds the created object.
	saved bool
	// context is the provider's own text around the crash.
	context string
}

type how int

const (
	crashedHere how = iota
	stuckBehind
	refused
	schemaBroken
)

const maxName = 200

func (f *failure) words() (summary, detail string) {
	op, subject := f.call.operation(), printable.Line(f.call.subject(), maxName)
	doing := strings.TrimSpace(op.verb + " " + subject)
	who := "The " + printable.Line(f.call.server.name, maxName) + " provider"
	if name := f.call.server.name; name == "" || name == "provider" { // SDKv2's default address
		who = "The provider"
	}
	effect := strings.ReplaceAll(op.effect, "%s", cmp.Or(subject, "object"))
	earlier := "an earlier crash"
	if verb := fields.Scope(f.crash, fields.ScopeOperation); verb != "" {
		earlier += " while " + strings.TrimSpace(verb+" "+fields.Scope(f.crash, fields.ScopeResourceType))
	}

	var notes []string
	switch f.how {
	case crashedHere:
		summary = who + " crashed while " + doing
		if f.context != "" {
			notes = append(notes, "The provider added: "+printable.Line(f.context, 2*maxName)+".")
		}
		if f.saved {
			effect = "The " + subject + " is saved to state as tainted, so the next apply will replace it."
		}
		notes = append(notes, effect)
	case stuckBehind:
		summary = who + " got stuck while " + doing
		notes = []string{"This call waited for a lock that was never released. The likely cause is " + earlier + ", shown above.", effect}
	case refused:
		summary = who + " did not start " + doing
		notes = []string{"The provider makes no new changes after " + earlier + ", shown above. This one was not attempted."}
	case schemaBroken:
		summary = who + " crashed while building its schema"
		notes = []string{"Without a whole schema the provider cannot do anything safely. This step was not attempted."}
	}
	shown := *f.crash
	shown.Notes = append(notes, f.crash.Notes...)
	return summary, shown.Detail()
}
