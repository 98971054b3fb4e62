package guardtest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/guardtest"
	"github.com/plugsafe/plugsafe/report"
)

func Example() {
	t := &exampleT{} // in a test, its *testing.T
	crashes := guardtest.New(t)
	crashes.Expect("no queue") // any other crash fails the test, and so does none
	g := guard.New(guard.Options{Reporters: []report.Reporter{crashes}, Logger: hclog.NewNullLogger()})

	_ = g.Do(context.Background(), func(context.Context) error { return nil })

	t.end()
	// Output: FAIL: expected a crash with "no queue", but there was none
}

// An exampleT prints the failures that would be a test's.
type exampleT struct {
	testing.TB
	end func()
}

func (t *exampleT) Helper()                           {}
func (t *exampleT) TempDir() string                   { return "no-reports" } // nothing is written there
func (t *exampleT) Cleanup(f func())                  { t.end = f }
func (t *exampleT) Errorf(format string, args ...any) { fmt.Printf("FAIL: "+format+"\n", args...) }
