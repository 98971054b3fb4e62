package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/packer-plugin-sdk/multistep"
	"github.com/hashicorp/packer-plugin-sdk/packer"

	"github.com/plugsafe/plugsafe/recover/packerguard"
)

type builder struct{ settings }

func (*builder) ConfigSpec() hcldec.ObjectSpec { return spec("folder", "size", "token") }

func (b *builder) Prepare(raw ...any) ([]string, []string, error) {
	return nil, nil, b.Configure(raw...)
}

func (b *builder) Run(ctx context.Context, ui packer.Ui, hook packer.Hook) (packer.Artifact, error) {
	state := new(multistep.BasicStateBag)
	state.Put("ui", ui)
	steps := []multistep.Step{&stepImage{b}, &stepInstance{b}, &stepProvision{ui, hook}}
	runner := &multistep.BasicRunner{Steps: steps}

	packerguard.Steps(steps) // a step that panics now fails as any other does
	runner.Run(ctx, state)

	if err, failed := state.GetOk("error"); failed {
		return nil, err.(error)
	}
	return &packer.MockArtifact{FilesValue: []string{b.path("image")}}, nil
}

func (b *builder) path(name string) string { return filepath.Join(b.settings["folder"], name) }

// stepImage makes the image, and removes it again if the build fails.
type stepImage struct{ *builder }

func (s *stepImage) Run(_ context.Context, state multistep.StateBag) multistep.StepAction {
	return haltOn(state, os.WriteFile(s.path("image"), nil, 0o600))
}

func (s *stepImage) Cleanup(state multistep.StateBag) {
	if _, halted := state.GetOk(multistep.StateHalted); halted {
		os.Remove(s.path("image"))
	}
}

// stepInstance starts an instance, which costs money until it is removed.
type stepInstance struct{ *builder }

func (s *stepInstance) Run(_ context.Context, state multistep.StateBag) multistep.StepAction {
	err := os.WriteFile(s.path("instance"), nil, 0o600)
	if !strings.Contains(s.settings["size"], ".") {
		panic(fmt.Sprintf("no instance family in %v", s.settings)) // the bug, and it prints the token
	}
	return haltOn(state, err)
}

func (s *stepInstance) Cleanup(multistep.StateBag) { os.Remove(s.path("instance")) }

type stepProvision struct {
	ui   packer.Ui
	hook packer.Hook
}

func (s *stepProvision) Run(ctx context.Context, state multistep.StateBag) multistep.StepAction {
	return haltOn(state, s.hook.Run(ctx, packer.HookProvision, s.ui, new(packer.MockCommunicator), map[string]any{}))
}

func (*stepProvision) Cleanup(multistep.StateBag) {}

func haltOn(state multistep.StateBag, err error) multistep.StepAction {
	if err != nil {
		state.Put("error", err)
		return multistep.ActionHalt
	}
	return multistep.ActionContinue
}
