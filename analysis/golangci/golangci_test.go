package golangci

import (
	"strings"
	"testing"

	"github.com/golangci/plugin-module-register/register"
)

func TestSettings(t *testing.T) {
	newPlugin, err := register.GetPlugin("plugsafe")
	if err != nil {
		t.Fatal(err)
	}
	for want, settings := range map[string]any{"false": map[string]any{"locks": false}, "true": nil} {
		plugin, err := newPlugin(settings)
		if err != nil {
			t.Fatal(err)
		}
		analyzers, err := plugin.BuildAnalyzers()
		if err != nil {
			t.Fatal(err)
		}
		if got := analyzers[0].Flags.Lookup("locks").Value.String(); got != want {
			t.Errorf("with %v, locks is %s", settings, got)
		}
	}
	if _, err := newPlugin(map[string]any{"lock": true}); err == nil || !strings.Contains(err.Error(), `"lock"`) {
		t.Errorf("a mistyped setting gives %v", err)
	}
}
