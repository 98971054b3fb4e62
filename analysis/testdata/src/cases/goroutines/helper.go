package goroutines

import "testing"

func startMockServer(*testing.T) { go work() }

func besideAHelper() { go work() } // want `kills the plugin`
