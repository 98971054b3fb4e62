// Package bench_test measures plugsafe beside its peers. Run it with "make bench".
package bench_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/getsentry/sentry-go"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/panics"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plugsafe/plugsafe/recover/grpcguard"
	"github.com/plugsafe/plugsafe/recover/guard"
)

var ctx = context.Background()

// No peer writes to disk, so we do not either.
func TestMain(m *testing.M) {
	os.Setenv("PLUGSAFE_DIR", "off")
	m.Run()
}

func newGuard() *guard.Guard { return guard.New(guard.Options{Logger: hclog.NewNullLogger()}) }

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// pairs times two things in alternating order, so that the machine's noise falls
// on both, and reports their medians in milliseconds.
func pairs(b *testing.B, names [2]string, run func(side int) time.Duration) {
	var millis [2][]float64
	var ratios []float64
	for pair := 0; b.Loop(); pair++ {
		for _, side := range []int{pair % 2, 1 - pair%2} {
			millis[side] = append(millis[side], run(side).Seconds()*1000)
		}
		ratios = append(ratios, millis[1][pair]/millis[0][pair])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(millis[0]), names[0]+"-ms")
	b.ReportMetric(median(millis[1]), names[1]+"-ms")
	b.ReportMetric(median(ratios), names[1]+"/"+names[0])
}

type work = func(context.Context) error

//go:noinline
func healthy(context.Context) error { return nil }

var nowhere *error

//go:noinline
func descend(depth int) error {
	if depth == 0 {
		return *nowhere
	}
	return descend(depth - 1)
}

func panicking(context.Context) error { return descend(19) }

//go:noinline
func bare(fn work, recovered func()) error {
	defer func() {
		if recover() != nil {
			recovered()
		}
	}()
	return fn(ctx)
}

func resolveFrames() {
	pcs := make([]uintptr, 64)
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]), true; more; {
		_, more = frames.Next()
	}
}

func benchmarkPeers(b *testing.B, fn work) {
	g, middleware := newGuard(), recovery.UnaryServerInterceptor()
	handler, info := func(ctx context.Context, _ any) (any, error) { return nil, fn(ctx) }, &grpc.UnaryServerInfo{}
	// The event is built, and dropped before it would be sent.
	client, err := sentry.NewClient(sentry.ClientOptions{
		AttachStacktrace: true, Transport: &sentry.MockTransport{},
		BeforeSend: func(*sentry.Event, *sentry.EventHint) *sentry.Event { return nil },
	})
	if err != nil {
		b.Fatal(err)
	}
	sentry.CurrentHub().BindClient(client)
	for _, peer := range []struct {
		name string
		call func()
	}{
		{"plugsafe", func() { _ = g.Do(ctx, fn) }},
		{"bare", func() { _ = bare(fn, func() {}) }},
		{"floor", func() { _ = bare(fn, resolveFrames) }},
		{"sentry", func() { defer sentry.Recover(); _ = fn(ctx) }},
		{"middleware", func() { _, _ = middleware(ctx, nil, info, handler) }},
		{"conc", func() { panics.Try(func() { _ = fn(ctx) }) }},
	} {
		b.Run(peer.name, func(b *testing.B) {
			for b.Loop() {
				peer.call()
			}
		})
	}
}

func BenchmarkNoPanic(b *testing.B) { benchmarkPeers(b, healthy) }

// BenchmarkPanic is a nil dereference under 20 frames.
func BenchmarkPanic(b *testing.B) {
	benchmarkPeers(b, panicking)
	b.Run("plugsafe-with-secret", func(b *testing.B) {
		g, ctx := newGuard(), guard.WithSecrets(ctx, "correct horse battery staple")
		for b.Loop() {
			_ = g.Do(ctx, panicking)
		}
	})
	// Here the guard has not seen the stack, and also waits for its log line.
	b.Run("plugsafe-first", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			g := newGuard()
			_ = g.Flush(ctx) // reads the build info
			b.StartTimer()
			_ = g.Do(ctx, panicking)
		}
	})
}

func roundTrip(b *testing.B, opts ...grpc.ServerOption) func() {
	socket := filepath.Join(b.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		b.Fatal(err)
	}
	server := grpc.NewServer(opts...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { conn.Close() })
	client := grpc_health_v1.NewHealthClient(conn)
	return func() {
		if _, err := client.Check(ctx, &grpc_health_v1.HealthCheckRequest{}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkRPC is the interceptor on its own, beside a round trip on a Unix socket.
func BenchmarkRPC(b *testing.B) {
	b.Run("plugsafe", func(b *testing.B) {
		intercept, info := grpcguard.UnaryServerInterceptor(newGuard()), &grpc.UnaryServerInfo{FullMethod: "/a.B/C"}
		for b.Loop() {
			_, _ = intercept(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil })
		}
	})
	b.Run("goroutine", func(b *testing.B) {
		for b.Loop() {
			done := make(chan struct{})
			go close(done)
			<-done
		}
	})
	b.Run("round-trip", func(b *testing.B) {
		for call := roundTrip(b); b.Loop(); {
			call()
		}
	})
}

// BenchmarkRPCEndToEnd is 100 round trips to a guarded server and to a plain one.
func BenchmarkRPCEndToEnd(b *testing.B) {
	calls := [2]func(){roundTrip(b), roundTrip(b, grpcguard.ServerOptions(newGuard())...)}
	pairs(b, [2]string{"unguarded", "guarded"}, func(side int) time.Duration {
		start := time.Now()
		for range 100 {
			calls[side]()
		}
		return time.Since(start)
	})
}
