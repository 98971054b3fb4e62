package packerguard_test

import (
	"context"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"
)

// These stand for the types of Packer's SDK, which this module does not require.
// test/packer runs the real ones under real Packer.
type (
	UI           interface{ Error(string) }
	Hook         interface{ Run() }
	Communicator interface{ Upload() }
	Artifact     interface{ Destroy() }

	Builder interface {
		ConfigSpec() hcldec.ObjectSpec
		Prepare(...any) ([]string, []string, error)
		Run(context.Context, UI, Hook) (Artifact, error)
	}
	Provisioner interface {
		ConfigSpec() hcldec.ObjectSpec
		Prepare(...any) error
		Provision(context.Context, UI, Communicator, map[string]any) error
	}
	PostProcessor interface {
		ConfigSpec() hcldec.ObjectSpec
		Configure(...any) error
		PostProcess(context.Context, UI, Artifact) (Artifact, bool, bool, error)
	}
	Datasource interface {
		ConfigSpec() hcldec.ObjectSpec
		Configure(...any) error
		OutputSpec() hcldec.ObjectSpec
		Execute() (cty.Value, error)
	}

	Action uint
	Step   interface {
		Run(context.Context, State) Action
		Cleanup(State)
	}
)

// A Set's Run calls Packer, which plays the host.
type Set struct {
	Builders       map[string]Builder
	Provisioners   map[string]Provisioner
	PostProcessors map[string]PostProcessor
	Datasources    map[string]Datasource
	Packer         func(*Set) error
}

func (s *Set) RegisterBuilder(string, Builder)             {}
func (s *Set) RegisterProvisioner(string, Provisioner)     {}
func (s *Set) RegisterPostProcessor(string, PostProcessor) {}
func (s *Set) RegisterDatasource(string, Datasource)       {}
func (s *Set) Run() error                                  { return s.Packer(s) }

type State map[string]any

func (s State) Put(key string, value any) { s[key] = value }

func (s State) GetOk(key string) (any, bool) {
	value, ok := s[key]
	return value, ok
}

// runSteps cleans up only after a step whose Run has returned, as the SDK does.
func runSteps(ctx context.Context, steps []Step, state State) {
	for _, step := range steps {
		if step == nil {
			continue
		}
		action := step.Run(ctx, state)
		defer step.Cleanup(state)
		if action == 1 {
			state.Put("halted", true)
			return
		}
	}
}
