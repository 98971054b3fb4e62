package packerguard_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/packerguard"
)

type imageSource struct{ Datasource }

func (imageSource) Execute() (cty.Value, error) { panic("no images") }

func ExampleRun() {
	// In a plugin this is plugin.NewSet(), and Packer makes the call.
	pps := &Set{Datasources: map[string]Datasource{"image": imageSource{}}, Packer: func(s *Set) error {
		_, err := s.Datasources["image"].Execute()
		return err
	}}

	g := guard.New(guard.Options{Name: "packer-plugin-acme", Logger: hclog.NewNullLogger()})
	err := packerguard.Run(g, pps)

	var crash *diag.Crash
	if errors.As(err, &crash) {
		fmt.Println(crash.Summary())
	}
	// Output: packer-plugin-acme crashed (rpc=Datasource.Execute, resource_type=image, host=packer)
}

type stepInstance struct{}

func (stepInstance) Run(context.Context, State) Action {
	fmt.Println("started an instance")
	panic("no address")
}

func (stepInstance) Cleanup(State) { fmt.Println("removed the instance") }

func ExampleSteps() {
	steps, state := []Step{stepInstance{}}, State{} // []multistep.Step, and a multistep.StateBag

	packerguard.Steps(steps)
	runSteps(context.Background(), steps, state) // runner.Run(ctx, state)

	fmt.Println(state["error"].(*diag.Crash).Scopes)
	// Output:
	// started an instance
	// removed the instance
	// [{step stepInstance}]
}
