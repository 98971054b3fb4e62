package packerguard

import (
	"context"
	"errors"
	"log/slog"
	"reflect"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

// These are the interfaces of the SDK's multistep package.
type (
	step[State, Action any] interface {
		Run(context.Context, State) Action
		Cleanup(State)
	}
	stateBag interface {
		GetOk(string) (any, bool)
		Put(string, any)
	}
)

// halt is multistep.ActionHalt.
const halt = 1

// Steps guards, in place, each step of a builder's []multistep.Step. Call it
// between making the runner and running it: commonsteps.NewRunner tells steps
// apart by their types.
//
// A step that panics then fails as any other does. The crash is the state's
// "error", the build halts, and the Cleanup of that step and of each earlier one
// runs. Without Steps, the runner skips the Cleanup of the step that panicked,
// which may have started an instance, and the others see no sign of a failure.
//
// A panic in a Cleanup fails the build too, and the remaining ones still run.
// Crashes go to the guard that [Run] put into the builder's context.
func Steps[Step step[State, Action], State stateBag, Action ~uint](steps []Step) {
	for i, inner := range steps {
		switch any(inner).(type) {
		case nil, *guardedStep[State, Action]: // the runner skips a nil step
			continue
		}
		// The assertion fails only for a slice of some other type than the SDK's.
		if guarded, ok := any(&guardedStep[State, Action]{inner: inner}).(Step); ok {
			steps[i] = guarded
		}
	}
}

type guardedStep[State stateBag, Action ~uint] struct {
	inner step[State, Action]
	// ctx is Run's, for Cleanup, which is given none.
	ctx context.Context
}

func (s *guardedStep[State, Action]) Run(ctx context.Context, state State) (action Action) {
	s.ctx = guard.With(ctx, slog.String("step", s.InnerStepName()))
	crash := attempt(s.ctx, func() { action = s.inner.Run(s.ctx, state) })
	if crash == nil {
		return action
	}
	state.Put("error", crash)
	show(state, crash.Text())
	return halt
}

func (s *guardedStep[State, Action]) Cleanup(state State) {
	crash := attempt(s.ctx, func() { s.inner.Cleanup(state) })
	if crash == nil {
		return
	}
	if _, failed := state.GetOk("error"); !failed {
		state.Put("error", crash)
	}
	show(state, crash.Text()+"\n\nThe clean-up of "+s.InnerStepName()+" did not finish. Check for anything that it should have removed.")
}

// InnerStepName is how the SDK asks a wrapper for the name to show under -debug.
func (s *guardedStep[State, Action]) InnerStepName() string {
	if wrapper, ok := s.inner.(interface{ InnerStepName() string }); ok {
		return wrapper.InnerStepName()
	}
	t := reflect.TypeOf(s.inner)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// attempt calls fn on this goroutine, since a step may have locked it to a thread
// for the steps that follow, as one does that enters a namespace.
func attempt(ctx context.Context, fn func()) (crash *diag.Crash) {
	err := core.From(ctx).Do(ctx, func(context.Context) error {
		fn()
		return nil
	})
	if !errors.As(err, &crash) {
		return nil
	}
	return crash
}

// show prints to the UI, which builders keep in their state by convention.
func show(state stateBag, text string) {
	value, _ := state.GetOk("ui")
	if ui, ok := value.(console); ok {
		ui.Error(text)
	}
}
