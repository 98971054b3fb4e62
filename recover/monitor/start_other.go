//go:build !linux

package monitor

import "github.com/plugsafe/plugsafe/recover/internal/core"

func startSidecar(*core.Guard, options) bool { return false }

func reportDeath(*core.Guard, options) {}
