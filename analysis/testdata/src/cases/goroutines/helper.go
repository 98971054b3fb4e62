package goroutines

import "testing"

func startMockServer(*testing.T) { go work() }
