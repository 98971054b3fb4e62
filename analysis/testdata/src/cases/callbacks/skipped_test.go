package callbacks

func inATest(w *waiter) { w.Refresh = status }
