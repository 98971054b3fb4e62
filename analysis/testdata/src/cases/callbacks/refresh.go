package callbacks

import (
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/resource"
	wait "github.com/hashicorp/terraform-plugin-sdk/v2/helper/retry"
)

func status() (any, string, error) { return nil, "", nil }

type waiter struct{ wait.StateChangeConf }

type lookalike struct{ Refresh func() (any, string, error) }

// The names of both new imports are taken.
func confs(context, tfguard int, w *waiter) []*wait.StateChangeConf {
	w.Refresh = status                            // want `refresh callback`
	_ = resource.StateChangeConf{Refresh: status} // want `refresh callback`
	_ = lookalike{Refresh: status}
	return []*wait.StateChangeConf{
		{
			Refresh: func() (any, string, error) { // want `refresh callback`
				return status()
			},
			Target: []string{"ready"},
		},
		{Refresh: nil},
	}
}
