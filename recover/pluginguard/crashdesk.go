package pluginguard

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/rpc"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
)

// An error crosses net/rpc as text alone, and hosts show that text to people, so
// it has no room for a stack. The plugin therefore keeps its latest crashes, and
// serves one more plugin, the crash desk, at which a host trades the text for the
// crash. Hosts and plugins of different releases meet there: keep its names.
const (
	crashDeskName   = "plugsafe.crashes"
	crashDeskMethod = "Plugin.Crash"
)

const (
	keptCrashes = 1024
	// deskPatience is how long a host waits at the desk of a plugin that is stuck.
	deskPatience = 2 * time.Second
)

// recentCrashes are those that this process has answered net/rpc calls with.
var recentCrashes crashDesk

// A crashDesk is both the plugin.Plugin and its receiver.
type crashDesk struct {
	mu     sync.Mutex
	byText map[string]*diag.Crash
	texts  []string // oldest first
}

// add keeps a crash, and returns the text by which a host can ask for it.
func (d *crashDesk) add(crash *diag.Crash) string {
	text := crash.Error()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byText == nil {
		d.byText = map[string]*diag.Crash{}
	}
	if d.byText[text] == nil {
		d.texts = append(d.texts, text)
	}
	d.byText[text] = fields.Copy(crash) // the panic's value may be large, and is not kept
	if len(d.texts) > keptCrashes {
		delete(d.byText, d.texts[0])
		d.texts = d.texts[1:]
	}
	return text
}

// Crash answers with a crash's JSON, the form that is stable across releases.
func (d *crashDesk) Crash(text string, reply *[]byte) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	*reply, err = json.Marshal(d.byText[text])
	return err
}

func (d *crashDesk) Server(*plugin.MuxBroker) (any, error) { return d, nil }

func (*crashDesk) Client(_ *plugin.MuxBroker, client *rpc.Client) (any, error) { return client, nil }

func withCrashDesk(plugins plugin.PluginSet) plugin.PluginSet {
	if plugins == nil {
		return nil // go-plugin tells this from an empty set
	}
	plugins = maps.Clone(plugins)
	plugins[crashDeskName] = &recentCrashes
	return plugins
}

// allowCrashDesk lets the client that will be made from config dispense the desk.
func allowCrashDesk(config *plugin.ClientConfig) {
	config.Plugins = withCrashDesk(config.Plugins)
	config.VersionedPlugins = maps.Clone(config.VersionedPlugins)
	for version, plugins := range config.VersionedPlugins {
		config.VersionedPlugins[version] = withCrashDesk(plugins)
	}
}

// recoveredCrash returns the crash that a guarded plugin answered a net/rpc call
// with, or nil if err is anything else. The crash wraps err.
func recoveredCrash(ctx context.Context, client *plugin.Client, err error) *diag.Crash {
	var text rpc.ServerError
	var known *diag.Crash
	if !errors.As(err, &text) || !strings.Contains(string(text), " crashed (") || errors.As(err, &known) {
		return nil
	}
	answer := make(chan *diag.Crash, 1)
	go func() { answer <- askCrashDesk(client, string(text)) }()
	select {
	case crash := <-answer:
		if crash != nil {
			crash.Err = err
		}
		return crash
	case <-ctx.Done():
	case <-time.After(deskPatience):
	}
	return nil
}

// askCrashDesk returns nil if the plugin has no desk, or no such crash.
func askCrashDesk(client *plugin.Client, text string) (crash *diag.Crash) {
	protocol, err := client.Client()
	if err != nil {
		return nil
	}
	dispensed, _ := protocol.Dispense(crashDeskName)
	desk, ok := dispensed.(*rpc.Client)
	if !ok {
		return nil
	}
	defer desk.Close()
	var data []byte
	if desk.Call(crashDeskMethod, text, &data) != nil || json.Unmarshal(data, &crash) != nil {
		return nil
	}
	return crash
}
