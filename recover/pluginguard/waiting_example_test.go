package pluginguard_test

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/hashicorp/go-plugin"

	"github.com/plugsafe/plugsafe/recover/pluginguard"
)

func ExampleClient_Waiting() {
	client := pluginguard.NewClient(nil, &plugin.ClientConfig{Cmd: exec.Command("./acme-plugin")})
	defer client.Kill()

	// If the work takes over a minute, say why. It goes on all the same.
	slow := time.AfterFunc(time.Minute, func() {
		for _, call := range client.Waiting(context.Background()) {
			fmt.Println(call.Text())
		}
	})
	defer slow.Stop()
	// Start the plugin with client.Client, and call it.

	fmt.Println(len(client.Waiting(context.Background())), "calls in flight")
	// Output: 0 calls in flight
}
