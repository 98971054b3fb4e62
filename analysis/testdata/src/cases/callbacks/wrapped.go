package callbacks

import (
	"context"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/retry"
	"github.com/plugsafe/plugsafe/recover/tfguard"
)

func guardedStatus(ctx context.Context) retry.StateRefreshFunc { return tfguard.Refresh(ctx, status) }

func wrappedByHand(ctx context.Context, sometimes bool) {
	fn := tfguard.Retry(ctx, try)
	_ = retry.Retry(0, fn)
	_ = retry.StateChangeConf{Refresh: guardedStatus(ctx)}

	either := tfguard.Retry(ctx, try)
	if sometimes {
		either = try
	}
	_ = retry.Retry(0, either) // want `retry callback`
}
