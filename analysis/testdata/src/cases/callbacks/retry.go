package callbacks

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/resource"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/retry"
)

func try() *retry.RetryError { return nil }

func forms(ctx context.Context, variable retry.RetryFunc, call func() retry.RetryFunc) {
	_ = retry.RetryContext(ctx, time.Second, func() *retry.RetryError { // want `retry callback`
		// Callbacks nest.
		_ = retry.Retry(time.Second, try) // want `retry callback`
		return nil
	})
	_ = retry.RetryContext(context.TODO(), time.Second, variable) // want `retry callback`
	_ = resource.Retry(time.Second, call())                       // want `retry callback`
	_ = resource.Retry(time.Second, resource.RetryFunc(try))      // want `retry callback`

	indirect := retry.Retry
	_ = indirect(time.Second, try) // want `retry callback`
}

func nearestContext(outer context.Context) {
	inner, cancel := context.WithCancel(outer)
	defer cancel()
	var unset context.Context
	_ = retry.Retry(time.Second, try) // want `retry callback`
	later := inner
	_, _ = later, unset
}

func blankContext(_ context.Context, ctx int) {
	_ = retry.Retry(time.Second, try) // want `retry callback`
	_ = retry.Retry(time.Second, try) // want `retry callback`
}

func ownHelper(fn retry.RetryFunc) error {
	return retry.Retry(time.Second, fn) // want `retry callback`
}

func both() (time.Duration, retry.RetryFunc) { return 0, try }

func leftAlone() {
	_ = ownHelper(try)
	_ = retry.Retry(both())           // want `retry callback`
	_ = retry.Retry(time.Second, try) //plugsafe:ignore it cannot panic
	// plugsafe:ignore
	_ = retry.Retry(time.Second, try)
}
