package packerguard

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/fields"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// defaultName is the SDK's name for the component that is called as its plugin is.
const defaultName = "-packer-default-plugin-name-"

// A component is what the four guarded kinds share. Packer starts a process for
// each use of one, so it only ever has one configuration.
type component struct {
	guard *core.Guard
	kind  string // as in the names of Packer's RPCs, such as "Builder"
	name  string
	spec  configurable

	// broken is a crash in a method that has no error. Every later call returns it.
	broken atomic.Pointer[diag.Crash]

	mu      sync.Mutex
	secrets []string
}

// call guards one method. ui, which may be nil, is shown a crash in full, since
// Packer prints an error on one line.
func (c *component) call(ctx context.Context, method string, ui console, fn func(context.Context) error) error {
	if crash := c.broken.Load(); crash != nil {
		return crash
	}
	crash, err := c.guard.Run(ctx, c.describe(method), fn)
	if crash != nil && ui != nil {
		ui.Error(crash.Text())
	}
	return err
}

func (c *component) describe(method string) core.Call {
	call := core.Call{
		RPC:    c.kind + "." + method,
		Scopes: func() []slog.Attr { return []slog.Attr{slog.String(fields.ScopeHost, "packer")} },
		Secrets: func() ([]string, bool) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return slices.Clone(c.secrets), true
		},
	}
	if c.name != defaultName {
		call.Key, call.Subject = fields.ScopeResourceType, c.name
	}
	return call
}

// hide keeps the strings in settings out of later crashes. It reads them at
// once, since the component is free to change its maps.
func (c *component) hide(settings any) {
	secrets := appendStrings(nil, settings)
	c.guard.NoteSecrets(secrets)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = append(c.secrets, secrets...)
}

// configure guards the method that takes the component's configuration.
func (c *component) configure(method string, settings []any, fn func(...any) error) error {
	c.hide(settings)
	return c.call(context.Background(), method, nil, func(context.Context) error { return fn(settings...) })
}

// specOf guards a method that returns a spec, and can return no error. After a
// crash, an empty spec would make Packer blame the user for each argument. So the
// answer is a spec with one required attribute, whose name tells of the crash.
func (c *component) specOf(method string, fn func() hcldec.ObjectSpec) (spec hcldec.ObjectSpec) {
	crash, _ := c.guard.Run(context.Background(), c.describe(method), func(context.Context) error {
		spec = fn()
		return nil
	})
	if crash == nil {
		return spec
	}
	c.broken.CompareAndSwap(nil, crash)
	return hcldec.ObjectSpec{"crash": &hcldec.AttrSpec{Name: crash.Error(), Type: cty.String, Required: true}}
}

func (c *component) ConfigSpec() hcldec.ObjectSpec { return c.specOf("ConfigSpec", c.spec.ConfigSpec) }

type guardedBuilder[UI console, Hook, Artifact any] struct {
	*component
	inner builder[UI, Hook, Artifact]
}

func (b guardedBuilder[UI, Hook, Artifact]) Prepare(settings ...any) (generated, warnings []string, err error) {
	err = b.configure("Prepare", settings, func(settings ...any) (err error) {
		generated, warnings, err = b.inner.Prepare(settings...)
		return err
	})
	return generated, warnings, err
}

func (b guardedBuilder[UI, Hook, Artifact]) Run(ctx context.Context, ui UI, hook Hook) (artifact Artifact, err error) {
	err = b.call(ctx, "Run", ui, func(ctx context.Context) (err error) {
		artifact, err = b.inner.Run(ctx, ui, hook)
		return err
	})
	return artifact, err
}

type guardedProvisioner[UI console, Communicator any] struct {
	*component
	inner provisioner[UI, Communicator]
}

func (p guardedProvisioner[UI, Communicator]) Prepare(settings ...any) error {
	return p.configure("Prepare", settings, p.inner.Prepare)
}

func (p guardedProvisioner[UI, Communicator]) Provision(ctx context.Context, ui UI, machine Communicator, generated map[string]any) error {
	p.hide(generated) // the machine's password and private key are among these
	return p.call(ctx, "Provision", ui, func(ctx context.Context) error { return p.inner.Provision(ctx, ui, machine, generated) })
}

type guardedPostProcessor[UI console, Artifact any] struct {
	*component
	inner postProcessor[UI, Artifact]
}

func (p guardedPostProcessor[UI, Artifact]) Configure(settings ...any) error {
	return p.configure("Configure", settings, p.inner.Configure)
}

func (p guardedPostProcessor[UI, Artifact]) PostProcess(ctx context.Context, ui UI, input Artifact) (output Artifact, keep, forceKeep bool, err error) {
	err = p.call(ctx, "PostProcess", ui, func(ctx context.Context) (err error) {
		output, keep, forceKeep, err = p.inner.PostProcess(ctx, ui, input)
		return err
	})
	return output, keep, forceKeep, err
}

type guardedDatasource struct {
	*component
	inner datasource
}

func (d guardedDatasource) Configure(settings ...any) error {
	return d.configure("Configure", settings, d.inner.Configure)
}

func (d guardedDatasource) OutputSpec() hcldec.ObjectSpec {
	return d.specOf("OutputSpec", d.inner.OutputSpec)
}

func (d guardedDatasource) Execute() (value cty.Value, err error) {
	value = cty.NullVal(cty.EmptyObject) // the SDK encodes the value even beside an error
	err = d.call(context.Background(), "Execute", nil, func(context.Context) (err error) {
		value, err = d.inner.Execute()
		return err
	})
	return value, err
}
