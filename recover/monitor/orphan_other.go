//go:build !unix

package monitor

import "os"

// awaitEnd returns true once the host has ended, or false if it cannot tell.
// Windows lets a process wait for its parent.
func awaitEnd(parent int) bool {
	host, err := os.FindProcess(parent)
	if err == nil {
		_, err = host.Wait()
	}
	return err == nil
}
