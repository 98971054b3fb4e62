package testkit

import (
	"os"
	"path/filepath"
)

// copyPrebuilt stands in for "go build" under wine, which has no go command.
// scripts/test-windows.sh builds every program beforehand.
func copyPrebuilt(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o755)
}
