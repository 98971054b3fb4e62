package explain_test

import (
	"strings"
	"testing"
)

// BenchmarkOnlyTraces reads the slowest sort of log: one in which no line can be passed over.
func BenchmarkOnlyTraces(b *testing.B) {
	for _, name := range []string{"tf-two-crashes", "tofu-nil-debug-log"} {
		b.Run(name, func(b *testing.B) {
			one := sample(b, "logs/"+name+".log")
			text := strings.Repeat(one, 4<<20/len(one))
			b.SetBytes(int64(len(text)))
			for range b.N {
				findings(b, text)
			}
		})
	}
}
