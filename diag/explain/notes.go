package explain

import (
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
	"github.com/plugsafe/plugsafe/internal/diag/notes"
)

const (
	forcedAdvice = "The host had finished with the plugin, and killed it because it was slow to exit. No call failed for that."
	brokerAdvice = "The host and the plugin did not open their second connection within go-plugin's 5 s. This text shows no crash. " +
		"Look for a machine that is short of CPU or memory, and run fewer jobs at once."
	interruptAdvice = "The run was interrupted twice, after which the host ends its plugins without waiting. That is the likely cause."
	// lostTraceAdvice is for a crash banner whose trace is not in the text.
	lostTraceAdvice = `The host saw a Go panic or fatal error, but its trace is not in this text. It is above this line, after "Stack trace from".`
)

var typePrefix = compiled(`^(?:module\.[^.]+\.)*(?:data\.|ephemeral\.)?([a-z0-9]+)_\w+\.`)

// notes says what to do next, and what the text leaves open.
func (c *crash) notes(host string) []string {
	rerun := "Run again with " + c.debugLog(host) + ", and explain that log."
	var said []string
	add := func(sentences ...string) { said = append(said, sentences...) }
	switch c.Cause {
	case diag.CausePanic, diag.CauseFatalError, diag.CauseGoexit:
		if len(c.functions) > 0 {
			add("It happened in a call to " + strings.Join(c.functions, ", and in one to ") + ". Other arguments may avoid it: look for null, unknown or sensitive ones.")
		}
		add(c.gaps()...)
		add(c.whereToFile())
	case diag.CauseOutOfMemory:
		add("The system refused the Go runtime more memory. The stack shows the last request, which need not be the largest.",
			notes.LessMemory+" If the input is small, report it to the maintainers.")
	case diag.CauseKilled:
		add(c.killNotes()...)
	case diag.CauseExit:
		if c.Message == panicStatus {
			add("Go exits with status 2 after a panic or a fatal error, but this text has no trace.", rerun)
		} else if add("The plugin ended its own process, as log.Fatal and os.Exit do."); c.lastWords != "" && c.grade == logs.Nothing {
			add("Its last log line may give the reason. Ask its maintainers to return an error instead.")
		} else {
			add("This text does not show why. " + rerun)
		}
	case diag.CauseHandshake:
		add(c.advice)
	case diag.CauseInvalidUTF8:
		add("gRPC refuses a string that is not UTF-8, such as output that was cut inside a character or is in another encoding.",
			"The plugin must repair such text before it sends it. Until it does, keep that output plain ASCII.")
	case diag.CauseMessageTooLarge:
		add("One message between the host and the plugin was over gRPC's limit; the sizes are in bytes. Nothing crashed.",
			"Look for a very large file or value, and split or exclude it. A newer host and plugin may have a higher limit.")
	case diag.CauseConnectionLost:
		if c.advice != "" {
			return []string{c.advice}
		}
		add("The connection to the plugin was lost. This text does not show why: a crash, a kill and an exit all look like this.", rerun)
		if len(c.resources) > 0 && c.who.name == "" {
			if m, ok := typePrefix.find(c.resources[0]); ok {
				add("Going by the resource's type, the plugin is the " + m[1] + " provider.")
			}
		}
	case diag.CauseCleanExit:
		if c.advice != "" {
			return []string{c.advice}
		}
		add(`Nothing here shows that a plugin died: "received EOF" and "plugin process exited" with no error are part of every shutdown.`)
		if c.debugLog(host) == "TFLINT_LOG=debug" {
			add("If tflint printed nothing, check that the folder has .tf files, or use --recursive.")
		}
	}
	if fields.Scope(&c.Crash, fields.ScopeRPC) == "ApplyResourceChange" && !c.Recovered && c.Cause != diag.CauseInvalidUTF8 {
		add(notes.Orphans)
	}
	return said
}

// gaps says what a damaged trace does not show.
func (c *crash) gaps() []string {
	switch {
	case c.short && c.Fingerprint == "":
		return []string{"This is plugsafe's short error. The report that it names has the whole stack and the fingerprint."}
	case c.own:
		return nil
	case c.grade == logs.Fragment:
		return []string{"The top of the trace is missing, so a panic is only the likeliest cause, the culprit may be a caller of the real one, and the fingerprint may differ."}
	case c.grade == logs.Unworded && c.Kind == "":
		return []string{"The line with the message is missing, so the fingerprint may differ from that of the whole trace."}
	case c.Culprit == "" && (c.Kind == "thread-exhaustion" || len(c.Frames) > 0):
		return []string{"The goroutine that failed ran none of the program's own code. Look at the other goroutines of the trace."}
	case c.Culprit == "":
		return []string{`The stack that failed is not in this text. Look for the lines from "goroutine N [running]:" on.`}
	}
	return nil
}

func (c *crash) whereToFile() string {
	switch c.Role {
	case roleHost:
		return "The host itself failed, not a plugin. Try its latest version, and report this to its maintainers " + notes.PleaseFile
	case rolePlugin:
		return "Try the plugin's latest version, and report this to its maintainers, not the host's, " + notes.PleaseFile
	}
	return "Report this to the maintainers of the program that printed it, " + notes.PleaseFile
}

func (c *crash) killNotes() []string {
	switch {
	case c.memory:
		return []string{"The text shows a kill for lack of memory. " + notes.LessMemory}
	case c.Message == "" || strings.Contains(c.Message, "killed") || strings.HasSuffix(c.Message, "137"):
		return []string{"SIGKILL came from outside the process: most often from the kernel when memory runs out, or else from a time limit or a person.",
			`To tell, look for "Killed process" in dmesg, or for OOMKilled in the container's status. If it was memory: ` + strings.ToLower(notes.LessMemory[:1]) + notes.LessMemory[1:]}
	case strings.Contains(c.Message, "segmentation") || strings.Contains(c.Message, "bus error") || strings.Contains(c.Message, "illegal"):
		return []string{"A fault signal ended the process. A damaged file, an emulated processor or C code can cause that: install the plugin again, for this platform."}
	}
	return []string{notes.Signalled}
}
