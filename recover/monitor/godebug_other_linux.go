//go:build !go1.26 || go1.27

package monitor

// showLabelsInTraces leaves that to GODEBUG. Before Go 1.26 there is no such setting.
func showLabelsInTraces() {}
