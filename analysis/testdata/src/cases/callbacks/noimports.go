// A file with no imports gets its first.

package callbacks // a comment

func set(w *waiter) { w.Refresh = status } // want `refresh callback`
