// Package plugin starts a provider and calls it, in protocol 5 or 6.
//
// It speaks go-plugin's handshake itself, since it needs the exact end of the
// process and its stderr. The messages are built from the descriptors that the
// provider serves, so it knows every call that the provider knows.
package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plugsafe/plugsafe/cmd/plugsafe/internal/probe/sandbox"
	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/death"
)

const (
	// startPatience is for the largest providers on a busy machine.
	startPatience = 30 * time.Second
	maxMessage    = 256 << 20 // as in Terraform
	keptStderr    = 64 << 10  // the longest trace that Go prints for one goroutine
)

var environment = []string{
	"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
	"PLUGIN_PROTOCOL_VERSIONS=5,6",
	// Most of a short call's cost is the SDKs' trace log, and threads that look for work.
	"TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_FRAMEWORK=off", "TF_LOG_SDK_HELPER_SCHEMA=off", "TF_LOG_SDK_MUX=off",
	"GOMAXPROCS=1", "GOGC=400",
}

// A Process is one run of a provider.
type Process struct {
	version string // of the protocol
	conn    *grpc.ClientConn
	kill    context.CancelFunc
	stderr  tail
	ended   chan struct{}
	exit    death.Exit // set before ended is closed
}

// Start starts a provider, which lives until Stop or the end of ctx.
func Start(ctx context.Context, scratch *sandbox.Scratch, binary string) (*Process, error) {
	ctx, kill := context.WithCancel(ctx)
	p := &Process{kill: kill, ended: make(chan struct{})}
	stdout, stdoutWriter := io.Pipe()
	cmd := scratch.Command(ctx, binary)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, environment...), stdoutWriter, &p.stderr
	if err := cmd.Start(); err != nil {
		kill()
		return nil, whyNotRun(err)
	}
	go func() {
		_ = cmd.Wait() // the status says it all
		_ = sandbox.Kill(cmd)
		p.exit = death.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
		stdoutWriter.Close()
		close(p.ended)
	}()

	impatience := time.AfterFunc(startPatience, kill)
	lines := bufio.NewReader(stdout)
	line, _ := lines.ReadSlice('\n')
	greeting := strings.TrimSpace(string(line))
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	if !impatience.Stop() {
		p.Stop()
		return nil, fmt.Errorf("it is not a Terraform provider: it did not answer the handshake in %s", startPatience)
	}
	if err := p.connect(ctx, greeting); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func whyNotRun(err error) error {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return errors.New("it is not a program for this system; a provider's release must be unzipped, and be built for this OS and processor")
	case errors.Is(err, os.ErrPermission):
		return errors.New("it may not be run; try chmod +x")
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("the loader or interpreter that it needs is missing")
	}
	return err
}

// connect dials the address in a greeting such as "1|5|unix|/tmp/plugin1|grpc|".
func (p *Process) connect(ctx context.Context, greeting string) (err error) {
	parts := strings.Split(greeting, "|")
	switch {
	case greeting == "":
		return p.whySilent()
	case len(parts) < 4:
		return fmt.Errorf("it is not a Terraform provider: it printed %.80q in place of a handshake", greeting)
	case len(parts) < 5 || parts[4] != "grpc" || parts[1] != "5" && parts[1] != "6":
		return fmt.Errorf("it speaks plugin protocol %.10s, and the probe needs 5 or 6", parts[1])
	}
	p.version = parts[1]
	p.conn, err = grpc.NewClient("passthrough:///provider",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		// A fixed window spares a ping for each call.
		grpc.WithInitialWindowSize(1<<20), grpc.WithInitialConnWindowSize(1<<20),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, parts[2], parts[3])
		}))
	if err == nil {
		go p.discardOutput(ctx)
	}
	return err
}

func (p *Process) whySilent() error {
	crash := p.Death()
	if crash != nil && len(crash.Frames) > 0 {
		return fmt.Errorf("it crashed as it started: %w", crash)
	}
	p.Stop()
	text := "it is not a Terraform provider: it ended before the handshake, with " + p.exit.String()
	if last := p.facts().LastLines(3); len(last) > 0 {
		text += ": " + strings.Join(last, " ")
	}
	return errors.New(text)
}

// discardOutput reads what the provider prints while it serves. go-plugin sends
// that as a stream, and a provider whose stream nobody reads will block.
func (p *Process) discardOutput(ctx context.Context) {
	stream, err := p.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio")
	if err == nil {
		err = stream.SendMsg(&emptypb.Empty{})
	}
	for err == nil {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
}

// Death waits for a provider that seems to have died, and says why it did. It
// returns nil if the provider lives.
func (p *Process) Death() *diag.Crash {
	select {
	case <-p.ended:
		return p.facts().Crash()
	case <-time.After(5 * time.Second):
		return nil
	}
}

func (p *Process) facts() death.Facts { return death.Facts{Exit: p.exit, Stderr: p.stderr.bytes()} }

// Stop kills the provider, and waits until it is gone.
func (p *Process) Stop() {
	p.kill()
	<-p.ended
	if p.conn != nil {
		p.conn.Close()
	}
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.kept) > 2*keptStderr {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-keptStderr:]...)
	}
	t.kept = append(t.kept, b...)
	return len(b), nil
}

func (t *tail) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]byte(nil), t.kept...)
}
