package tflintguard

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/terraform-linters/tflint-plugin-sdk/tflint"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
)

// A tally counts what the plugin did, for the summary at its end. Without one,
// a plugin that had nothing to lint looks in the log like a plugin that died.
type tally struct {
	wanted          bool // tflint's log level would show the summary
	issues, crashes atomic.Int64
	failed          atomic.Bool // the ruleset returned an error of its own

	mu           sync.Mutex
	checks       int
	files, rules map[string]bool
}

// check counts one module, and its files.
func (t *tally) check(host tflint.Runner) {
	if !t.wanted {
		return
	}
	files := filesOf(host)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checks++
	for _, name := range files {
		t.files[name] = true
	}
}

func (t *tally) rule(name string) {
	if t.wanted {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.rules[name] = true
	}
}

// ended counts how a call into the author's code ended.
func (t *tally) ended(crash *diag.Crash, err error) {
	if crash != nil {
		t.crashes.Add(1)
	} else if err != nil {
		t.failed.Store(true)
	}
}

// log writes JSON, which tflint files at our level. It would file a line from
// the SDK's logger under debug.
func (t *tally) log(stderr io.Writer, identity func() (name, version string)) {
	name, version := identity()
	t.mu.Lock()
	defer t.mu.Unlock()
	hclog.New(&hclog.LoggerOptions{JSONFormat: true, Output: stderr}).Info(strings.TrimSuffix(t.verdict(), "."),
		"ruleset", printable.Line(cmp.Or(name, "unnamed"), maxName), "version", printable.Line(version, maxName),
		"files", len(t.files), "rules", len(t.rules), "issues", t.issues.Load(), "crashes", t.crashes.Load())
}

// verdict says that the plugin did not die, and why it may have printed nothing.
func (t *tally) verdict() string {
	const normal = "plugsafe: the ruleset is done, and this is a normal exit."
	if t.crashes.Load() > 0 {
		return normal + " It recovered from each crash, and told tflint."
	}
	if t.failed.Load() {
		return normal + " It returned an error, which tflint shows."
	}
	if t.checks == 0 {
		return normal + " tflint did not ask it to check anything, as with --version or after an error in the config."
	}
	verdict := normal
	if len(t.files) == 0 {
		verdict += " It was given no files to lint: if the .tf files are in another directory, use --recursive or --chdir=DIR."
	}
	if len(t.rules) == 0 {
		verdict += " It ran no rules: to enable some, check the config (.tflint.hcl), --only and --disable-rule."
	}
	return verdict
}

// filesOf returns the names of a module's files. The SDK fetches and parses them
// all for that, so ask only for the summary or after a crash.
func filesOf(host tflint.Runner) []string {
	files, _ := host.GetFiles() // one that does not parse is still listed
	return slices.Collect(maps.Keys(files))
}
