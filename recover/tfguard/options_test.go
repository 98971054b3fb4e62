package tfguard

import (
	"context"
	"os"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/plugsafe/plugsafe/recover/tfguard/internal/calllog"
)

// This runs on the oldest terraform-plugin-go, and test/secrets on the newest.
func TestOptionsAreUnderstood(t *testing.T) {
	t.Setenv("PLUGSAFE_LOG_LINES", "")
	ctx, reattach, logger := context.Background(), make(chan *plugin.ReattachConfig), hclog.New(nil)
	for name, c := range map[string]struct {
		five tf5server.ServeOpt
		six  tf6server.ServeOpt
		want settings
	}{
		"unrelated":     {tf5server.WithLogEnvVarName("a"), tf6server.WithLogEnvVarName("a"), settings{}},
		"debug":         {tf5server.WithDebug(ctx, reattach, nil), tf6server.WithDebug(ctx, reattach, nil), settings{debug: true}},
		"managed debug": {tf5server.WithManagedDebug(), tf6server.WithManagedDebug(), settings{debug: true}},
		"logger":        {tf5server.WithGoPluginLogger(logger), tf6server.WithGoPluginLogger(logger), settings{logger: logger}},
		"refuse":        {RefuseChanges5(), RefuseChanges6(), settings{refuse: true}},
		"no log lines":  {WithoutLogLines5(), WithoutLogLines6(), settings{log: calllog.Options{OnlyRequestID: true}}},
		"no location":   {tf5server.WithoutLogLocation(), tf6server.WithoutLogLocation(), settings{log: calllog.Options{WithoutLocation: true}}},
		"own stderr": {
			tf5server.WithoutLogStderrOverride(), tf6server.WithoutLogStderrOverride(), settings{log: calllog.Options{WithoutStderrOverride: true}},
		},
	} {
		five, err5 := readOptions([]tf5server.ServeOpt{c.five}, known5())
		six, err6 := readOptions([]tf6server.ServeOpt{c.six}, known6())
		if five != c.want || six != c.want || err5 != nil || err6 != nil {
			t.Errorf("%s: got %+v, %v and %+v, %v", name, five, err5, six, err6)
		}
	}
	if err := Serve6(nil, "example.com/acme/acme", nil, tf6server.WithLogEnvVarName("not a name")); err == nil {
		t.Error("a bad option was accepted")
	}
}

func TestAChangedPrivateFieldIsLeftAlone(t *testing.T) {
	if privateLogger(&struct{ logger string }{"of another type"}) != nil || privateLogger(&struct{ renamed hclog.Logger }{hclog.L()}) != nil {
		t.Error("took something else for the logger")
	}
}

func TestDebugModeIsUpstreamsAndLetsPanicsGoOn(t *testing.T) {
	t.Setenv("PLUGSAFE_PANIC", "")
	ctx, cancel := context.WithCancel(context.Background())
	reattach, closed := make(chan *plugin.ReattachConfig), make(chan struct{})
	go func() {
		<-reattach // only upstream's Serve sends this
		cancel()
	}()
	err := Serve6(nil, "example.com/acme/acme", func() tfprotov6.ProviderServer { return nil },
		tf6server.WithDebug(ctx, reattach, closed), tf6server.WithGoPluginLogger(hclog.NewNullLogger()))
	if err != nil || ctx.Err() == nil || os.Getenv("PLUGSAFE_PANIC") != "1" {
		t.Errorf("got %v, and PLUGSAFE_PANIC=%s", err, os.Getenv("PLUGSAFE_PANIC"))
	}
}
