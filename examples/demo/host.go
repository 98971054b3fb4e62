package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/examples/demo/runner"
	"github.com/plugsafe/plugsafe/recover/grpcguard"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

type host struct {
	run     runner.Func
	outputs sync.Map // by task
}

// runHost walks the tasks. The lines under "if guarded" are all that plugsafe adds.
func runHost(tasks []*task, pluginPath string, guarded bool) error {
	ctx, h := context.Background(), &host{}
	config := &plugin.ClientConfig{
		HandshakeConfig: runner.Handshake, Plugins: plugin.PluginSet{"runner": runner.Plugin{}},
		Cmd:              exec.Command(pluginPath, fmt.Sprint("-unguarded=", !guarded)),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Managed: true,
	}
	visit := h.visit
	var connect func() (plugin.ClientProtocol, error)
	if guarded {
		g := guard.New(guard.Options{Name: "demo-host", Version: "0.1.0", Logger: hclog.NewNullLogger()})
		defer g.Flush(ctx)
		visit = guard.Visit(g, visit)
		connect = pluginguard.NewClient(g, config).Client
	} else {
		connect = plugin.NewClient(config).Client
	}
	defer plugin.CleanupClients()

	protocol, err := connect()
	if err != nil {
		return err
	}
	raw, err := protocol.Dispense("runner")
	if err != nil {
		return err
	}
	h.run = raw.(runner.Func)
	h.walk(ctx, tasks, visit)
	return nil
}

// walk visits each task on its own goroutine, once those that it needs have succeeded.
func (h *host) walk(ctx context.Context, tasks []*task, visit func(context.Context, *task) error) {
	done := map[*task]chan struct{}{}
	for _, t := range tasks {
		done[t] = make(chan struct{})
	}
	for _, t := range tasks {
		go func() {
			result := h.outcome(ctx, t, done, visit)
			fmt.Printf("%-14s %s\n", t.Name(), strings.ReplaceAll(strings.ReplaceAll(result, "\n", "\n    "), "    \n", "\n"))
			close(done[t])
		}()
	}
	for _, t := range tasks {
		<-done[t]
	}
}

func (h *host) outcome(ctx context.Context, t *task, done map[*task]chan struct{}, visit func(context.Context, *task) error) string {
	for _, need := range t.needs {
		<-done[need]
		if _, ok := h.outputs.Load(need); !ok {
			return "skipped: " + need.Name() + " did not succeed"
		}
	}
	err := visit(guard.With(ctx, slog.String("source", t.source)), t)
	if crash, ok := grpcguard.FromError(err); ok {
		return "FAILED at " + t.source + ": " + crash.Text() + "\n"
	} else if err != nil {
		return "FAILED at " + t.source + ": " + err.Error()
	}
	output, _ := h.outputs.Load(t)
	return fmt.Sprint("ok: ", output)
}

// visit runs one task. Like many real walkers, it trusts its values too much.
func (h *host) visit(ctx context.Context, t *task) error {
	finished := map[string]cty.Value{}
	for _, need := range t.needs {
		output, _ := h.outputs.Load(need)
		finished[need.name] = cty.StringVal(output.(string))
	}
	scope := &hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{"task": cty.ObjectVal(finished)}}
	each, diags := cty.TupleVal([]cty.Value{cty.True}), hcl.Diagnostics(nil)
	if attribute := t.attributes["each"]; attribute != nil {
		each, diags = attribute.Expr.Value(scope)
		if diags.HasErrors() {
			return diags
		}
	}
	var outputs []string
	for _, element := range elements(each) {
		scope.Variables["each"] = element
		command, diags := t.attributes["run"].Expr.Value(scope)
		if diags.HasErrors() {
			return diags
		}
		output := ""
		if err := h.run(ctx, text(command), func(chunk string) error { output += chunk; return nil }); err != nil {
			return err
		}
		outputs = append(outputs, output)
	}
	h.outputs.Store(t, strings.Join(outputs, ", "))
	return nil
}

func elements(list cty.Value) (all []cty.Value) {
	for it := list.ElementIterator(); it.Next(); { // bug: the list may be unknown
		_, element := it.Element()
		all = append(all, element)
	}
	return all
}

func text(v cty.Value) string {
	return v.AsString() // bug: the value may be marked
}
