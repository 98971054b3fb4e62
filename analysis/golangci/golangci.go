// Package golangci registers plugsafe's analyzer as a module plugin of
// golangci-lint, under the name "plugsafe". Name it as the import in
// .custom-gcl.yml.
//
// Its one setting, "locks", is the analyzer's flag of that name.
package golangci

import (
	"fmt"
	"strconv"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	plugsafe "github.com/plugsafe/plugsafe/analysis"
)

func init() { register.Plugin(plugsafe.Analyzer.Name, newPlugin) }

type plugin struct {
	Locks *bool `json:"locks"` // on unless it is set
}

func newPlugin(settings any) (register.LinterPlugin, error) {
	p, err := register.DecodeSettings[plugin](settings)
	if err != nil {
		return nil, fmt.Errorf("plugsafe: %w", err)
	}
	return p, nil
}

func (p plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	err := plugsafe.Analyzer.Flags.Set("locks", strconv.FormatBool(p.Locks == nil || *p.Locks))
	return []*analysis.Analyzer{plugsafe.Analyzer}, err
}

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }
